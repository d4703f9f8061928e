#include "flow/model/batch_in_parts.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/status.h"
#include "flow/tensors.h"

namespace larder {

std::optional<BatchInParts> BatchInParts::Plan(const Signature& signature,
                                               absl::Span<const Tensor> inputs,
                                               const program::MemoryNeed& need,
                                               MemoryBudget& memory) {
  const auto has_fixed_rows = [](const TensorSpec& input) {
    return input.row_axis.has_value() &&
           (input.axes.empty() || input.axes[*input.row_axis].size.has_value());
  };
  if (!signature.independent_rows || std::ranges::any_of(signature.inputs, has_fixed_rows) ||
      need.outputs > LargestPart(memory)) {
    return std::nullopt;
  }
  BatchInParts parts(signature, inputs, need, memory, CommonRows(signature, inputs).value_or(0));
  if (parts.rows_ < 2 * parts.least_rows()) return std::nullopt;
  return parts;
}

// It aims at half of the limit, since rows differ in their needs.
int64_t BatchInParts::RowsThatFit(int64_t rows, int64_t bytes) const {
  const double share = static_cast<double>(LargestPart(*memory_)) / 2 / static_cast<double>(bytes);
  return std::max(static_cast<int64_t>(static_cast<double>(rows) * share), least_rows());
}

absl::StatusOr<BatchInParts::Tensors> BatchInParts::Run(RunPart run_part,
                                                        const program::RunControl& control) const {
  LARDER_ASSIGN_OR_RETURN(const Tensors all, form_.ToRows({inputs_.begin(), inputs_.end()}));
  const int64_t usual_rows = RowsThatFit(rows_, need_.total());
  MemoryClaim claim;
  Tensors outputs;
  for (int64_t begin = 0, rows = usual_rows; begin < rows_;) {
    if (rows_ - begin - rows < least_rows()) rows = rows_ - begin;
    LARDER_ASSIGN_OR_RETURN(Tensors inputs, CutRows(form_.signature(), all, begin, begin + rows));
    LARDER_ASSIGN_OR_RETURN(inputs, form_.FromRows(std::move(inputs)));
    program::RunControl own = control;
    own.first_row += begin;
    own.max_bytes = LargestPart(*memory_);
    const absl::StatusOr<Tensors> part = run_part(inputs, own);
    if (const auto need = program::RefusedNeed(part.status()); need && rows >= 2 * least_rows()) {
      rows = RowsThatFit(rows, need->total());
      continue;
    }
    if (const std::optional<int64_t> row = BlamedRow(part.status()))
      return BlameRow(part.status(), begin + *row);
    LARDER_RETURN_IF_ERROR(part.status());
    if (begin == 0) {
      LARDER_ASSIGN_OR_RETURN(outputs, AllocateOutputs(*part, rows, control, claim));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor place = outputs[i].Rows(begin, begin + rows);
      if ((*part)[i].shape() != place.shape())
        return absl::InternalError("the parts of a batch differ in the shapes of their outputs");
      CopyElements((*part)[i], place.data());
    }
    begin += rows;
    rows = std::min(2 * rows, usual_rows);
  }
  return outputs;
}

absl::StatusOr<BatchInParts::Tensors> BatchInParts::AllocateOutputs(
    const Tensors& first_part, int64_t part_rows, const program::RunControl& control,
    MemoryClaim& claim) const {
  int64_t bytes = 0;
  for (const Tensor& output : first_part)
    bytes += static_cast<int64_t>(output.byte_size()) / part_rows * rows_;
  const int64_t limit = LargestPart(*memory_);
  if (bytes > limit) return program::RefuseNeed({.outputs = bytes}, limit);
  // The outputs are held while later parts wait for memory. Taking them only while there is also
  // room for a part means that the outputs of all such batches always leave room for one.
  LARDER_ASSIGN_OR_RETURN(claim,
                          memory_->Await(bytes + limit, [&] { return control.CheckNotStopped(); }));
  claim.ForceResize(bytes);
  Tensors outputs;
  for (const Tensor& output : first_part) {
    Shape shape = output.shape();
    if (shape.empty()) return absl::InternalError("an output of a batch's part has no rows");
    shape[0] = rows_;
    LARDER_ASSIGN_OR_RETURN(outputs.emplace_back(), Tensor::Allocate(output.type(), shape));
  }
  return outputs;
}

}  // namespace larder
