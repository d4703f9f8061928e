// Giving a batch of rows the shape that a model needs.

#ifndef LARDER_FLOW_MODEL_SCORE_RESHAPE_BATCH_H_
#define LARDER_FLOW_MODEL_SCORE_RESHAPE_BATCH_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/rows.h"
#include "flow/signature.h"

namespace larder {

// Appends copies of the last row, bags included, until the inputs have `rows`. They all have the
// batch's rows, one or more, on their first axes. InvalidArgument for offsets that do not mark a
// last bag.
absl::Status PadBatch(const RowLayout& layout, int64_t rows, Batch& batch);

// The signature with each input's row axis moved to the front.
Signature WithRowsFirst(Signature signature);

// Undoes that for a tensor: its first axis becomes axis `axis`, and the others keep their order.
absl::StatusOr<Tensor> MoveRowsTo(int axis, const Tensor& tensor);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_RESHAPE_BATCH_H_
