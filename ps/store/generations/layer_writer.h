// Writes one table's part of an update's layer: the upserts, the deletes, and any rows that the
// update copies from earlier layers (see layer.h).

#ifndef LARDER_PS_STORE_GENERATIONS_LAYER_WRITER_H_
#define LARDER_PS_STORE_GENERATIONS_LAYER_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/store/generation.h"
#include "ps/store/generations/edit.h"
#include "ps/store/generations/layered_rows.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// How many changes are handled at once. A deleted id takes as much room as a row.
size_t ChangesPerBlock(const TableSchema& table);

// Pass the update's own changes first, and then the earlier layers, newest first. Holds only one
// block in memory. Not thread-safe.
class LayerWriter {
 public:
  // `entry` is an index into the `table_layers` of the generation that `edit` has begun. `parent`
  // is the table before the update.
  LayerWriter(const Edit& edit, size_t entry, RowStore& parent);

  absl::Status Upsert(absl::Span<const RowRef> rows);
  absl::Status Delete(absl::Span<const int64_t> ids);
  // Stores the records of an earlier layer, except for ids that this layer already has.
  absl::Status FoldIn(absl::Span<const RowRef> rows);

  const TableLayer& layer() const { return layer_; }
  // The table's size after the changes so far.
  int64_t rows() const { return rows_; }

 private:
  // Stores `block_` as rows, or as deleted ids.
  absl::Status WriteBlock(bool deleted);
  absl::Status CheckBlock();

  const Edit& edit_;
  RowStore& parent_;
  RowStore& target_;
  RowStore* const own_ids_;  // Null unless the layer is folded.
  TableLayer layer_;
  int64_t rows_;
  std::vector<RowRef> block_;
  RecordBuffer buffer_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_LAYER_WRITER_H_
