// Recognises a table that cannot learn because its rows start as zeros. A product of two such rows
// gives neither of them a gradient, so both stay zero, however long training goes on.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_STUCK_AT_ZERO_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_STUCK_AT_ZERO_H_

#include <cstdint>

#include "absl/status/status.h"
#include "ps/store/row_store.h"

namespace larder::train {

// FailedPrecondition if there are at least `least_rows` trained rows, and half the columns are zero
// in all of them. A few columns, such as a bias, may learn while the others are stuck, and a few
// may be padding that the model never reads. The rows must be float32. Also fails as RowStore::Scan
// does.
absl::Status CheckNotStuckAtZero(ps::RowStore& trained_rows, int64_t least_rows);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_STUCK_AT_ZERO_H_
