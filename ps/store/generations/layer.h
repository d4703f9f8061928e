// How an update's rows are stored. To a driver they are keyed tables like any others:
//
// 1. For each entry of Generation::layer, the rows. A record is the table's own and then a mark of
//    4 bytes, little-endian: 0 for a row, or 1 for a deleted id, whose other bytes are zeros.
// 2. Only if the update took over earlier layers: for each entry again, the ids that the update
//    itself changed, with empty records.

#ifndef LARDER_PS_STORE_GENERATIONS_LAYER_H_
#define LARDER_PS_STORE_GENERATIONS_LAYER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ps/store/generation.h"
#include "ps/store/row_store.h"

namespace larder::ps {

inline constexpr int64_t kMaxLayerRows = int64_t{1} << 40;

// Whether the generation's layer holds the changes of earlier updates too.
bool IsFolded(const Generation& generation);

// The tables that a driver keeps for a generation: its own, or those of its layer.
std::vector<TableSchema> StoredTables(const Generation& generation);

// For a layer's record, of which the first `record_size` bytes are the table's.
inline bool IsDeleted(const RowRef& row, size_t record_size) {
  return row.data[record_size] != std::byte{0};
}
inline void MarkDeleted(const RowRef& row, size_t record_size) {
  row.data[record_size] = std::byte{1};
}

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_LAYER_H_
