// Pads a batch of input rows to the batch size that a model needs.

#ifndef LARDER_FLOW_MODEL_SCORE_PAD_BATCH_H_
#define LARDER_FLOW_MODEL_SCORE_PAD_BATCH_H_

#include <cstdint>

#include "absl/status/status.h"
#include "flow/io/batches/batch.h"
#include "flow/row_form.h"

namespace larder {

// Appends copies of the last row, bags included, until the inputs have `rows` rows. The batch must
// have at least one row. InvalidArgument if the last bag's offsets do not fit the bags' values.
absl::Status PadBatch(const RowForm& form, int64_t rows, Batch& batch);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SCORE_PAD_BATCH_H_
