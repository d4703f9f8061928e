#include "tools/bench/workloads/row_sampler.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/open.h"

namespace larder {
namespace {

constexpr size_t kMaxRows = 65536;

using SampledRows = std::vector<const std::vector<Tensor>*>;

Tensor Join(const SampledRows& rows, size_t input) {
  Shape shape = (*rows.front())[input].shape();
  shape[0] = 0;
  for (const auto* row : rows) shape[0] += (*row)[input].shape()[0];
  Tensor joined = Tensor::Allocate((*rows.front())[input].type(), std::move(shape)).value();
  auto* next = static_cast<std::byte*>(joined.data());
  for (const auto* row : rows) {
    const Tensor& part = (*row)[input];
    next = std::copy_n(static_cast<const std::byte*>(part.data()), part.byte_size(), next);
  }
  return joined;
}

template <typename Offset>
void WriteOffsets(const SampledRows& rows, size_t values, const Tensor& offsets) {
  int64_t start = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    offsets.values<Offset>()[i] = static_cast<Offset>(start);
    start += (*rows[i])[values].shape()[0];
  }
}

void LetRowsVary(int64_t fixed_rows, std::vector<TensorSpec>& specs) {
  for (TensorSpec& spec : specs) {
    if (spec.row_axis == 0 && !spec.axes.empty() && spec.axes[0].size == fixed_rows)
      spec.axes[0] = {.name = "rows"};
  }
}

}  // namespace

absl::StatusOr<RowSampler> RowSampler::Open(const std::string& path, Signature signature) {
  if (std::ranges::count(signature.inputs, DType::kString, &TensorSpec::type) > 0)
    return absl::FailedPreconditionError("the model takes strings");
  RowSampler sampler;
  sampler.layout_ = RowLayout::Of(signature);
  // The sample is read one row at a time, also for a model that takes only one batch size.
  if (const std::optional<int64_t> fixed = sampler.layout_.fixed_rows) {
    LetRowsVary(*fixed, signature.inputs);
    LetRowsVary(*fixed, signature.outputs);
  }
  LARDER_ASSIGN_OR_RETURN(const Location location, Location::ForInput(path));
  LARDER_ASSIGN_OR_RETURN(const auto source, OpenSource(location, signature, {.batch_size = 1}));
  while (sampler.rows_.size() < kMaxRows) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source->Next());
    if (!batch.has_value() || batch->rows != 1) break;
    sampler.rows_.push_back(std::move(batch->inputs));
  }
  if (sampler.rows_.empty()) return absl::InvalidArgumentError(absl::StrCat(path, " has no rows"));
  return sampler;
}

std::vector<Tensor> RowSampler::NextBatch(int64_t rows) {
  SampledRows drawn(rows);
  std::ranges::generate(drawn, [&] { return &rows_[random_() % rows_.size()]; });
  std::vector<Tensor> batch;
  for (size_t input = 0; input < layout_.inputs.size(); ++input) {
    const bool shared = layout_.inputs[input].kind == InputRole::kShared;
    batch.push_back(shared ? rows_.front()[input] : Join(drawn, input));
  }
  for (size_t input = 0; input < layout_.inputs.size(); ++input) {
    if (layout_.inputs[input].kind != InputRole::kBagValues) continue;
    const Tensor& offsets = batch[layout_.inputs[input].offsets];
    (offsets.type() == DType::kInt32 ? WriteOffsets<int32_t> : WriteOffsets<int64_t>)(drawn, input,
                                                                                      offsets);
  }
  return batch;
}

}  // namespace larder
