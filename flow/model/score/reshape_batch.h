// Reshapes a batch of input rows for a model: pads it to the batch size that the model needs, and
// moves the row axis for a model whose rows are not on the first axis.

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

// Appends copies of the last row, bags included, until the inputs have `rows` rows. The batch must
// have at least one row, on the first axis of each input. InvalidArgument if the last bag's offsets
// do not fit the bags' values.
absl::Status PadBatch(const RowLayout& layout, int64_t rows, Batch& batch);

// The signature with each input's row axis moved to the front.
Signature WithRowsFirst(Signature signature);

// The inverse of WithRowsFirst for a tensor: its first axis becomes axis `axis`, and the other axes
// keep their order.
absl::StatusOr<Tensor> MoveRowsTo(int axis, const Tensor& tensor);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_RESHAPE_BATCH_H_
