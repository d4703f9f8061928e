// Reads a table of an updated generation, by looking for each row in the update layers, newest
// first, and then in the whole table beneath them.

#ifndef LARDER_PS_STORE_GENERATIONS_LAYERED_ROWS_H_
#define LARDER_PS_STORE_GENERATIONS_LAYERED_ROWS_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// A buffer for one block of records. Each call overwrites the previous result. Not thread-safe.
class RecordBuffer {
 public:
  // A record of zeros for each of the ids of `rows`.
  absl::Span<RowRef> Blank(absl::Span<const RowRef> rows, size_t record_size);

  // Reads from `store` the record of each of the ids of `rows`.
  absl::StatusOr<absl::Span<const RowRef>> Read(RowStore& store, absl::Span<const RowRef> rows);

  // Removes from `rows` those whose ids `store` has.
  absl::Status RemoveFound(RowStore& store, std::vector<RowRef>& rows);

 private:
  std::vector<std::byte> bytes_;
  std::vector<RowRef> rows_;
};

// A read-only table whose rows come from the first of `layers` that has their id, or else from
// `base`. The layers' records are as layer.h says.
std::shared_ptr<RowStore> OpenLayeredRows(TableSchema schema,
                                          std::vector<std::shared_ptr<RowStore>> layers,
                                          std::shared_ptr<RowStore> base);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_GENERATIONS_LAYERED_ROWS_H_
