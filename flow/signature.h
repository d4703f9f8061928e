// A model's signature: the names, types and shapes of its inputs and outputs, which inputs form
// bags, and whether its input rows are independent.
//
// The structs are plain copyable values, safe to read from several threads. The functions are
// thread-safe, and none fails.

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
  // For a size that varies: a name, or a formula over names. Axes with the same name are expected
  // to be equally long, but a Model also accepts other lengths if its graph can run with them.
  std::string name;
};

struct TensorSpec {
  // "float32[batch, 13]".
  std::string TypeString() const;

  // Whether `shape` has this spec's rank and fixed sizes.
  bool Admits(absl::Span<const int64_t> shape) const;

  // Whether `holds_ids` marks the element at this row-major position.
  bool HoldsIdAt(int64_t element) const {
    return !holds_ids.empty() && holds_ids[static_cast<size_t>(element) % holds_ids.size()];
  }

  std::string name;
  DType type = DType::kFloat32;
  std::vector<AxisSpec> axes;
  // Whether an int64 input's values are used unchanged as ids of keyed tables, and of no dense
  // table. The input may then be given uint64 values, which keep their bits.
  bool holds_keys = false;
  // Whether the model declares no rank for this input, and so accepts any rank that its graph can
  // run with. `axes` is then only an example.
  bool any_rank = false;
  // The axis of an input that counts the rows of a batch, or a bag's values. Empty for an input
  // that all rows share, such as a scalar or a list of candidates.
  std::optional<int> row_axis = 0;
  // For a floating-point input, the positions along its last axis whose values the graph casts to
  // ids. One entry stands for all positions, and none means that the input holds no ids. Whoever
  // converts numbers to the input's type must not round these.
  std::vector<bool> holds_ids;
};

// Two inputs that together hold one bag for each input row. Row r's bag starts at offsets[r] in the
// values, and ends where the next bag starts, or at the end of the values. `offsets` and `values`
// are positions in Signature::inputs.
struct BagSpec {
  int offsets = 0;
  int values = 0;
  // Whether the offsets have one more entry than there are rows, for the end of the last bag.
  bool has_end = false;
  // Whether the `offsets` input has each bag's length instead, from which the model sums offsets.
  bool holds_lengths = false;
  // Where that input is a matrix for several tables, such as [tables, batch], the bag's position
  // along the axis that does not count rows. Every position has a bag.
  int line = 0;
};

struct Signature {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<BagSpec> bags;
  // Whether it is proved that each row's outputs depend on that row's inputs alone, so that batches
  // may be split, and merged if their shared inputs are equal. The first axis of every output then
  // counts the rows. The proof covers inputs that all have the same number of rows.
  bool independent_rows = false;
  // Whether it is proved that a batch may be split by rows. Unlike `independent_rows`, this may
  // also hold for a fixed number of rows, which makes merging impossible.
  bool splittable_rows = false;
  // Whether the graph drops the batch axis when there is just one row, as a Squeeze without axes
  // does. `independent_rows` and `splittable_rows` then do not cover a batch of one row.
  bool squeezes_one_row = false;
  // Inputs that have a default value in the model, and are not among `inputs`. See
  // Model::WithInputs.
  std::vector<TensorSpec> optional_inputs;
};

// The number of rows that all `inputs` have, apart from bags' values and from inputs that the rows
// share. Empty if the inputs disagree or no input has rows. `inputs` must have a tensor for each
// input of the signature.
std::optional<int64_t> CommonRows(const Signature& signature, absl::Span<const Tensor> inputs);

// Whether the signature's bags account for all of this bag's `offsets` input, in one way. Lengths
// and stacked offsets must, since a caller builds that input from the bags.
bool HasWholeOffsets(const Signature& signature, const BagSpec& bag);

// An error can carry the input row that caused it, counted from 0 within the batch. BlameRow
// attaches the row, and BlamedRow returns it if there is one. A caller can turn the row into a line
// number of its own file.
std::optional<int64_t> BlamedRow(const absl::Status& status);
absl::Status BlameRow(absl::Status status, int64_t row);

}  // namespace larder

#endif  // LARDER_FLOW_SIGNATURE_H_
