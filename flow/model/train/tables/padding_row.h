// Finds the row that PyTorch's padding_idx excluded from training. ONNX does not record
// padding_idx, so the only evidence is a row of zeros among rows that are not zero.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_PADDING_ROW_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_PADDING_ROW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::train {

// Returns the ids that could be the padding row, in order. More than one means that the table is
// ambiguous. The candidates are the rows of zeros, except for `substitute_id` and for rows that
// were probably just initialised to zero: a block of 16 or more, or the whole table. More than 16
// scattered rows of zeros also count as initialised to zero. Then only the table's first or last
// row is a candidate, if no other row of zeros is within 15 rows of it.
//
// `table` must be dense and float32. It is read once, a block at a time. Fails as RowStore::Scan
// does.
absl::StatusOr<std::vector<int64_t>> FindPaddingCandidates(ps::RowStore& table,
                                                           std::optional<int64_t> substitute_id);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_PADDING_ROW_H_
