// Finding the row that PyTorch's padding_idx kept from training. ONNX has no word for it, and its
// only trace is a row of zeros among rows that are not.

#ifndef LARDER_FLOW_MODEL_TRAIN_PADDING_ROW_H_
#define LARDER_FLOW_MODEL_TRAIN_PADDING_ROW_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "ps/store/row_store.h"

namespace larder::train {

// Looks for rows of zeros that have no other within 15 rows, so a table or a range that starts from
// zeros has none. Returns the first row if it is such a row, or else the last, or else the only
// one.
//
// `table` is dense and float32. It is read once, a block at a time, and not much further than the
// first row if that is the answer. Fails as RowStore::Scan does.
absl::StatusOr<std::optional<int64_t>> FindPaddingRow(ps::RowStore& table);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_PADDING_ROW_H_
