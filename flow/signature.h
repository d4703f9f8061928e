// What a model takes and gives.

#ifndef LARDER_FLOW_SIGNATURE_H_
#define LARDER_FLOW_SIGNATURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/dtype.h"
#include "device/tensor.h"

namespace larder {

struct AxisSpec {
  // Empty if the size varies from call to call.
  std::optional<int64_t> size;
  // For a size that varies: a name, or a formula over names. Axes of one name are expected to be
  // equally long, but a Model also takes other lengths if its graph can run with them.
  std::string name;
};

struct TensorSpec {
  // "float32[batch, 13]".
  std::string TypeString() const;

  // Whether a tensor of this shape has the rank and the fixed sizes.
  bool Admits(absl::Span<const int64_t> shape) const;

  // Whether `holds_ids` marks the element at this row-major position.
  bool HoldsIdAt(int64_t element) const {
    return !holds_ids.empty() && holds_ids[static_cast<size_t>(element) % holds_ids.size()];
  }

  std::string name;
  DType type = DType::kFloat32;
  std::vector<AxisSpec> axes;
  // Whether an int64 input's values go unchanged into keyed tables, and into no dense one. It may
  // then be given uint64 values, which keep their bits.
  bool holds_keys = false;
  // Whether the model declares no rank for this input, and so takes any that its graph can run.
  // `axes` is then only an example.
  bool any_rank = false;
  // The axis of an input that counts the rows of a batch, or a bag's values. Empty for an input
  // that all rows share, such as a scalar or a list of candidates.
  std::optional<int> row_axis = 0;
  // For a floating-point input, the positions along its last axis whose values the graph casts to
  // ids. One entry stands for all positions, and none means that the input holds no ids. Whoever
  // converts numbers to the input's type must not round these.
  std::vector<bool> holds_ids;
};

// Two inputs that together hold one list for each row: row r's list starts at offsets[r] in
// `values` and ends where the next starts, or at the end. Both are positions in the inputs.
struct BagSpec {
  int offsets = 0;
  int values = 0;
  // Whether the offsets have one more entry than there are rows, for the end of the last list.
  bool has_end = false;
};

struct Signature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<BagSpec> bags;
  // Whether it is proved that each row's outputs depend on that row's inputs alone, so that batches
  // may be merged and split. The first axis of every input and output then counts the rows, except
  // in bags. The proof covers inputs that all have the same number of rows.
  bool independent_rows = false;
  // The same proof, which here may also cover inputs that make merging impossible: a fixed number
  // of rows, rows on a later axis, and inputs that all rows share.
  bool splittable_rows = false;
  // Whether the graph drops the axis of rows when there is just one row, as a Squeeze without axes
  // does. Neither proof then covers a batch of one row.
  bool squeezes_one_row = false;
  // Inputs that have a default value in the model, and are not among `inputs`. See
  // Model::WithInputs.
  std::vector<TensorSpec> optional_inputs;
};

// The number of rows that all `inputs` have, apart from bags' values and from inputs that the rows
// share. Empty if they disagree or none has rows. There is a tensor for each input.
std::optional<int64_t> CommonRows(const Signature& signature, absl::Span<const Tensor> inputs);

// The row of the batch, counted from 0, that a failed run blames, if it blames one. A caller can
// turn it into a line of its own file.
std::optional<int64_t> BlamedRow(const absl::Status& status);
absl::Status BlameRow(absl::Status status, int64_t row);

}  // namespace larder

#endif  // LARDER_FLOW_SIGNATURE_H_
