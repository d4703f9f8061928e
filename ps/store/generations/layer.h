// The storage format of an update's layer. A driver sees a layer as ordinary keyed tables:
//
// 1. For each entry of Generation::table_layers, a table of changed rows. Each record is the
//    table's own record followed by a mark of 4 bytes, little-endian: 0 for a row, or 1 for a
//    deleted id, whose other bytes are zeros.
// 2. Only if the update folded in earlier layers: for each entry again, a table of the ids that the
//    update itself changed, with empty records.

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

// The tables that a driver stores for a generation: its whole tables or, for an update, the tables
// of its layer.
std::vector<TableSchema> StoredTables(const Generation& generation);

// These read and set the mark of a layer's record, which follows the table's `record_size` bytes.
inline bool IsDeleted(const RowRef& row, size_t record_size) {
  return row.data[record_size] != std::byte{0};
}
inline void MarkDeleted(const RowRef& row, size_t record_size) {
  row.data[record_size] = std::byte{1};
}

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_LAYER_H_
