// Finding the row that PyTorch's padding_idx kept from training. ONNX has no word for it, and its
// only trace is a row of zeros among rows that are not.

#ifndef LARDER_FLOW_MODEL_TRAIN_TABLES_PADDING_ROW_H_
#define LARDER_FLOW_MODEL_TRAIN_TABLES_PADDING_ROW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::train {

// The rows that could be the padding, in order, so several mean that the table does not tell. They
// are the rows of zeros, except for `learner` and for those that only start from zero: a block of
// 16 or more, or the whole table. More than 16 scattered ones start from zero too. Of those only
// the table's first or last row counts, if no other is within 15 rows of it.
//
// `table` is dense and float32. It is read once, a block at a time. Fails as RowStore::Scan does.
absl::StatusOr<std::vector<int64_t>> FindPaddingCandidates(ps::RowStore& table,
                                                           std::optional<int64_t> learner);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_TABLES_PADDING_ROW_H_
