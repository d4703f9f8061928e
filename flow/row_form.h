// Translates between the inputs that a model takes and a form in which rows are easy to cut and to
// join. In that form every row axis is the first axis, and every bag has a vector of offsets.

#ifndef LARDER_FLOW_ROW_FORM_H_
#define LARDER_FLOW_ROW_FORM_H_

#include <cstddef>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder {

// Immutable, and so thread-safe. For most models the two forms are the same, and nothing is copied.
class RowForm {
 public:
  using Tensors = std::vector<Tensor>;

  explicit RowForm(Signature model);

  const Signature& model() const { return model_; }
  // The model's inputs keep their positions. An input of stacked offsets stands for its first line,
  // and each further line is an input after those of the model.
  const Signature& signature() const { return signature_; }

  // InvalidArgument if an input that must change does not have the model's type and shape. It may
  // have any number of rows.
  absl::StatusOr<Tensors> ToRows(Tensors inputs) const;
  // InvalidArgument if the model's type cannot hold an offset.
  absl::StatusOr<Tensors> FromRows(Tensors rows) const;

  // The sizes of all axes of the model's `inputs` but their row axes. Requests can be joined only
  // if these are equal.
  Shape SizesWithinRows(absl::Span<const Tensor> inputs) const;

  // As JoinRequests, for requests in the model's form.
  absl::StatusOr<Tensors> Join(absl::Span<const Tensors* const> requests) const;

 private:
  // One vector of offsets that the model takes in another form.
  struct Line {
    BagSpec bag;
    int position = 0;  // Among the inputs of `signature_`.
  };

  void AddLine(BagSpec& bag);

  Signature model_;
  Signature signature_;
  std::vector<Line> lines_;
};

// Moves axis `from` of a tensor to position `to`. The other axes keep their order. One of the two
// must be 0. Fails only for lack of memory.
absl::StatusOr<Tensor> MoveAxis(const Tensor& tensor, int from, int to);

}  // namespace larder

#endif  // LARDER_FLOW_ROW_FORM_H_
