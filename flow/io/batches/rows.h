// Works out from a model's signature how its inputs and outputs divide into input rows, so that a
// file can be split into batches and the batches' outputs joined again.
//
// The types are plain values that keep no reference to the signature, and the functions are
// thread-safe. Each function's comment gives its errors.

#ifndef LARDER_FLOW_IO_BATCHES_ROWS_H_
#define LARDER_FLOW_IO_BATCHES_ROWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/io/batches/source_options.h"
#include "flow/signature.h"

namespace larder {

// How one input of a model relates to the input rows.
struct InputRole {
  enum Kind : uint8_t {
    kRows,        // The input has an entry for each row, along its row axis.
    kBagOffsets,  // The input says where each row's bag starts.
    kBagValues,   // The input holds all bags end to end: ids, or their weights.
    kShared,      // The input is the same for every row.
  };

  Kind kind = kRows;
  // For kBagValues, the index of the input that holds the bags' offsets.
  int offsets = -1;
  // For kBagOffsets, whether the offsets have one extra entry, for the end of the last bag.
  bool has_end = false;
};

// The role of each input of a signature in RowForm.
struct RowLayout {
  static RowLayout Of(const Signature& signature);

  std::vector<InputRole> inputs;
  // The batch size, if the model was exported for just one.
  std::optional<int64_t> fixed_rows;
};

// Returns FailedPrecondition, with the reason, if the signature, which is in RowForm, shows that
// the inputs cannot be split, or that the batches' outputs cannot be joined.
absl::Status CheckSplittable(const Signature& signature, const RowLayout& layout);

// Whether the signature shows that the outputs' rows follow the first axis of another input, and
// not the first axis of `input`.
bool HasOtherRows(const Signature& signature, const TensorSpec& input);

// The Unimplemented error for a file that has values for an optional input, when the caller has not
// made that input a required one.
absl::Status RefuseOptionalInput(const TensorSpec& input);

// Returns `output` if its first axis has the length `rows`. The scalar output of a single row is
// given such an axis. FailedPrecondition for any other shape.
absl::StatusOr<Tensor> AsRows(const TensorSpec& spec, const Tensor& output, int64_t rows);

// The batch size, if the model was exported for just one.
std::optional<int64_t> FixedRowsOf(const Signature& model);

// The most rows in a batch: the options' size, or else the size that the model was exported for,
// or else kDefaultBatchSize.
int64_t BatchSizeFor(const SourceOptions& options, const Signature& model);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_ROWS_H_
