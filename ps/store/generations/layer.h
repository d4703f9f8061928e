// Defines how a layer, the set of rows that an update changed, is stored. To a backend's driver, a
// layer is a list of ordinary keyed tables:
//
// 1. For each entry of Generation::table_layers, there is a table of changed rows. Each record
//    holds the row and its optimizer state, followed by a little-endian mark of 4 bytes. The mark
//    is 0 for a row, or 1 for a deleted id, whose other bytes are zeros.
// 2. An update may *fold* earlier layers into its own layer, by copying their rows. Only then is
//    there a second table for each entry, which lists the ids that the update itself changed. Its
//    records are empty.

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
