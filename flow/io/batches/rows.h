// How a model's inputs and outputs divide into rows.

#ifndef LARDER_FLOW_IO_BATCHES_ROWS_H_
#define LARDER_FLOW_IO_BATCHES_ROWS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/signature.h"

namespace larder {

struct InputRole {
  enum Kind : uint8_t {
    kRows,        // Its row axis counts rows.
    kBagOffsets,  // Where each row's list starts.
    kBagValues,   // The rows' lists end to end: ids, or the weights that go with them.
    kShared,      // The same for every row.
  };

  Kind kind = kRows;
  // For kBagValues, the input that holds its offsets.
  int offsets = -1;
  // For kBagOffsets, whether one more entry follows the rows', for the end of the last list.
  bool has_end = false;
};

struct RowLayout {
  static RowLayout Of(const Signature& signature);

  std::vector<InputRole> inputs;
  // Set if the model was exported for one batch size.
  std::optional<int64_t> fixed_rows;
};

// FailedPrecondition, saying why, if the signature shows that the inputs cannot be cut along their
// first axes, or that the outputs of the parts cannot be joined.
absl::Status CheckSplittable(const Signature& signature, const RowLayout& layout);

// Whether the outputs' rows are known to be counted by some other axis than the input's first.
bool HasOtherRows(const Signature& signature, const TensorSpec& input);

// For a file that has values for an optional input, where the caller has not made it an input.
absl::Status RefuseOptionalInput(const TensorSpec& input);

// `output` with a first axis of `rows`, which a lone row's scalar gains. FailedPrecondition if it
// has another shape.
absl::StatusOr<Tensor> AsRows(const TensorSpec& spec, const Tensor& output, int64_t rows);

// InvalidArgument if two of an output file's columns have one name.
absl::Status CheckDistinctColumns(std::vector<std::string> names);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_ROWS_H_
