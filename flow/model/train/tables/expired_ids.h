// Finds the ids that a published generation must delete, because their rows have expired.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_EXPIRED_IDS_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_EXPIRED_IDS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "ps/store/row_store.h"
#include "ps/store/store.h"
#include "ps/store/update.h"

namespace larder::train {

// Both functions visit each id once, in blocks, and fail as the stores do. `remaining` has the rows
// that have not expired.

// Visits the expired ids of `base`, the table that training started from.
absl::Status ScanExpiredBaseIds(ps::RowStore& base, ps::RowStore& remaining,
                                ps::TableChanges::VisitIds visit);

// Visits the expired ids that `base` lacks, and that the run added to the table at this position
// when it published its `earlier` result.
absl::Status ScanExpiredAddedIds(const ps::Store& store, const ps::Generation& earlier,
                                 size_t table, ps::RowStore& base, ps::RowStore& remaining,
                                 ps::TableChanges::VisitIds visit);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_EXPIRED_IDS_H_
