// A whole writable table in a device's memory.

#ifndef LARDER_PS_INTERNAL_RESIDENT_WRITABLE_ROWS_H_
#define LARDER_PS_INTERNAL_RESIDENT_WRITABLE_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "ps/internal/memory.h"
#include "ps/internal/source.h"

namespace larder::ps {

// Knows which records differ from the store's, and which rows the store never had. Ids must lie in
// the table. Thread-compatible.
class WritableRows {
 public:
  // `buffer` comes from AllocateTable.
  WritableRows(Memory memory, Source& source, Buffer buffer)
      : memory_(memory), source_(source), buffer_(std::move(buffer)) {}

  const std::byte* data() const { return buffer_.data(); }
  void Locate(absl::Span<const int64_t> ids, std::vector<int64_t>& addresses) const;

  // Reads the store, unless that was done since the last Discard. It comes before any other use.
  absl::Status Load();
  void Discard() { loaded_ = false; }

  // A row is absent if it was neither stored nor written.
  bool may_lack_rows() const { return !absent_.empty(); }
  bool Lacks(int64_t id) const { return may_lack_rows() && absent_[id]; }
  // NotFound for such a row.
  absl::Status CheckPresent(absl::Span<const int64_t> ids) const;
  void MarkWritten(absl::Span<const int64_t> ids);

  // A failed call can be repeated.
  absl::Status WriteBack();

 private:
  const Memory memory_;
  Source& source_;
  const Buffer buffer_;
  bool loaded_ = false;
  std::vector<bool> dirty_;
  std::vector<bool> absent_;  // Empty if the store had every row.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RESIDENT_WRITABLE_ROWS_H_
