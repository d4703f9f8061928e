// What a model takes and gives.

#ifndef LARDER_FLOW_SIGNATURE_H_
#define LARDER_FLOW_SIGNATURE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "device/dtype.h"

namespace larder {

struct AxisSpec {
  // Empty if the size varies from call to call.
  std::optional<int64_t> size;
  // For a size that varies: a name, or a formula over names. Equal names mean equal sizes.
  std::string name;
};

struct TensorSpec {
  // "float32[batch, 13]".
  std::string TypeString() const;

  std::string name;
  DType type = DType::kFloat32;
  std::vector<AxisSpec> axes;
  // Whether an int64 input's values go unchanged into keyed tables, and into no dense one. It may
  // then be given uint64 values, which keep their bits.
  bool holds_keys = false;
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
  // in bags.
  bool independent_rows = false;
};

// The row of the batch, counted from 0, that a failed run blames, if it blames one. A caller can
// turn it into a line of its own file.
std::optional<int64_t> BlamedRow(const absl::Status& status);
absl::Status BlameRow(absl::Status status, int64_t row);

}  // namespace larder

#endif  // LARDER_FLOW_SIGNATURE_H_
