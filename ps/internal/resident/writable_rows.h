// Holds a writable resident table, which is kept whole in a device's memory and whose changed rows
// are written back to the store on request.

#ifndef LARDER_PS_INTERNAL_RESIDENT_WRITABLE_ROWS_H_
#define LARDER_PS_INTERNAL_RESIDENT_WRITABLE_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "ps/internal/resident/table_buffer.h"

namespace larder::ps {

// Tracks which records differ from the store's, and which rows the store never had. Ids must be
// within the table's range. Thread-compatible.
class WritableRows {
 public:
  WritableRows(TierMemory memory, StoreAdapter& adapter)
      : memory_(memory), adapter_(adapter), buffer_(memory, adapter) {}

  absl::Status Allocate() { return buffer_.Allocate(); }
  const std::byte* data() const { return buffer_.data(); }
  void Locate(absl::Span<const int64_t> ids, std::vector<int64_t>& addresses) const;

  // Reads the table from the store, unless that was done since the last Discard. Call it before any
  // other use.
  absl::Status Load();
  void Discard() { loaded_ = false; }

  // A row is absent if it was neither stored nor written.
  bool may_lack_rows() const { return !absent_.empty(); }
  bool Lacks(int64_t id) const { return may_lack_rows() && absent_[id]; }
  // NotFound if any of these rows is absent.
  absl::Status CheckPresent(absl::Span<const int64_t> ids) const;
  void MarkWritten(absl::Span<const int64_t> ids);

  // Visits the records where they lie, as RowStore::Scan does. Only if `is_in_host_memory()`.
  bool is_in_host_memory() const { return memory_.is_host(); }
  absl::Status Scan(RowStore::Visit visit) const;

  // A failed call can be repeated.
  absl::Status WriteBack();

 private:
  const TierMemory memory_;
  StoreAdapter& adapter_;
  TableBuffer buffer_;
  bool loaded_ = false;
  std::vector<bool> dirty_;
  std::vector<bool> absent_;  // Empty if the store had every row.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RESIDENT_WRITABLE_ROWS_H_
