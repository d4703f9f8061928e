#include "flow/model/score/pad_batch.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/io/formats/number.h"
#include "flow/tensors.h"

namespace larder {
namespace {

// Returns `tensor`, followed by `copies` copies of its rows from `begin` on.
absl::StatusOr<Tensor> RepeatEnd(const Tensor& tensor, int64_t begin, int64_t copies) {
  const int64_t given = tensor.shape()[0];
  Shape shape = tensor.shape();
  shape[0] += copies * (given - begin);
  LARDER_ASSIGN_OR_RETURN(Tensor longer, Tensor::Allocate(tensor.type(), shape));
  CopyElements(tensor, longer.data());
  for (int64_t at = given; at < shape[0]; at += given - begin)
    CopyElements(tensor.Rows(begin, given), longer.Rows(at, shape[0]).data());
  return longer;
}

// Pads the values of a bag, and sets `longer_offsets` to go with them.
absl::Status PadBag(const Tensor& offsets, int64_t rows, int64_t copies, Tensor& values,
                    Tensor& longer_offsets) {
  LARDER_ASSIGN_OR_RETURN(const Tensor wide, ConvertWithoutLoss(offsets, DType::kInt64));
  std::vector<int64_t> bounds(wide.values<int64_t>().begin(), wide.values<int64_t>().end());
  const int64_t total = values.shape().empty() ? -1 : values.shape()[0];
  const int64_t begin = bounds[rows - 1];
  if (begin < 0 || begin > total || (std::ssize(bounds) > rows && bounds.back() != total))
    return absl::InvalidArgumentError("the last row's offsets do not mark the end of the values");
  for (int64_t copy = 0; copy < copies; ++copy) bounds.push_back(bounds.back() + total - begin);
  LARDER_ASSIGN_OR_RETURN(values, RepeatEnd(values, begin, copies));
  LARDER_ASSIGN_OR_RETURN(
      longer_offsets,
      ConvertWithoutLoss(Tensor::Of<int64_t>({std::ssize(bounds)}, bounds), offsets.type()));
  return absl::OkStatus();
}

}  // namespace

absl::Status PadBatch(const RowForm& form, int64_t rows, Batch& batch) {
  const RowLayout layout = RowLayout::Of(form.signature());
  LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> given, form.ToRows(batch.inputs));
  std::vector<Tensor> padded = given;
  batch.padding = rows - batch.rows;
  for (size_t i = 0; i < given.size(); ++i) {
    const InputRole& role = layout.inputs[i];
    if (role.kind == InputRole::kRows) {
      LARDER_ASSIGN_OR_RETURN(padded[i], RepeatEnd(given[i], batch.rows - 1, batch.padding));
    } else if (role.kind == InputRole::kBagValues) {
      LARDER_RETURN_IF_ERROR(
          PadBag(given[role.offsets], batch.rows, batch.padding, padded[i], padded[role.offsets]));
    }
  }
  LARDER_ASSIGN_OR_RETURN(batch.inputs, form.FromRows(std::move(padded)));
  return absl::OkStatus();
}

}  // namespace larder
