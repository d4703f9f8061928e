#include "flow/model/score/reshape_batch.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "base/status.h"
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

absl::Status PadBatch(const RowLayout& layout, int64_t rows, Batch& batch) {
  const std::vector<Tensor> given = batch.inputs;
  batch.padding = rows - batch.rows;
  for (size_t i = 0; i < given.size(); ++i) {
    const InputRole& role = layout.inputs[i];
    if (role.kind == InputRole::kRows) {
      LARDER_ASSIGN_OR_RETURN(batch.inputs[i], RepeatEnd(given[i], batch.rows - 1, batch.padding));
    } else if (role.kind == InputRole::kBagValues) {
      LARDER_RETURN_IF_ERROR(PadBag(given[role.offsets], batch.rows, batch.padding, batch.inputs[i],
                                    batch.inputs[role.offsets]));
    }
  }
  return absl::OkStatus();
}

Signature WithRowsFirst(Signature signature) {
  for (TensorSpec& input : signature.inputs) {
    const int axis = input.row_axis.value_or(0);
    if (axis == 0) continue;
    // `holds_ids` describes positions along the last axis. Another axis becomes the last, so all
    // its positions are marked alike.
    if (axis + 1 == std::ssize(input.axes) && !input.holds_ids.empty()) input.holds_ids = {true};
    std::rotate(input.axes.begin(), input.axes.begin() + axis, input.axes.begin() + axis + 1);
    input.row_axis = 0;
  }
  return signature;
}

absl::StatusOr<Tensor> MoveRowsTo(int axis, const Tensor& tensor) {
  Shape shape = tensor.shape();
  const int64_t rows = shape[0];
  std::rotate(shape.begin(), shape.begin() + 1, shape.begin() + axis + 1);
  const int64_t outer =
      std::accumulate(shape.begin(), shape.begin() + axis, int64_t{1}, std::multiplies());
  const int64_t inner =
      std::accumulate(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());
  LARDER_ASSIGN_OR_RETURN(Tensor moved, Tensor::Allocate(tensor.type(), std::move(shape)));
  const Tensor from = Tensor::Borrow(tensor.type(), {rows * outer, inner}, tensor.data());
  const Tensor to = Tensor::Borrow(tensor.type(), {outer * rows, inner}, moved.data());
  for (int64_t line = 0; line < rows * outer; ++line) {
    const int64_t place = line % outer * rows + line / outer;
    CopyElements(from.Rows(line, line + 1), to.Rows(place, place + 1).data());
  }
  return moved;
}

}  // namespace larder
