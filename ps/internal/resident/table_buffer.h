// The memory of a resident table: all of its records, each padded as a slot is.

#ifndef LARDER_PS_INTERNAL_RESIDENT_TABLE_BUFFER_H_
#define LARDER_PS_INTERNAL_RESIDENT_TABLE_BUFFER_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <vector>

#include "absl/status/status.h"
#include "base/numbers/rounding.h"
#include "base/status.h"
#include "ps/internal/record_copier.h"
#include "ps/internal/store_adapter.h"

namespace larder::ps {

// Thread-compatible. The adapter must outlive the buffer.
class TableBuffer {
 public:
  TableBuffer(TierMemory memory, StoreAdapter& adapter)
      : memory_(memory),
        adapter_(adapter),
        slot_size_(memory.SlotSize(adapter.schema().record_size())) {}

  // Null until the memory is allocated.
  std::byte* data() const { return buffer_.data(); }
  std::byte* RecordOf(int64_t id) const { return data() + id * slot_size_; }
  // How many rows to read or write at a time.
  int64_t block_rows() const { return CeilDiv(2 << 20, std::max(slot_size_, sizeof(RowRef))); }

  // Does nothing if the memory is allocated already.
  absl::Status Allocate() {
    if (data() != nullptr) return absl::OkStatus();
    absl::StatusOr<Buffer> buffer =
        memory_.Allocate(std::max<size_t>(adapter_.schema().rows * slot_size_, 1));
    if (!buffer.ok()) return adapter_.WithTableName(buffer.status());
    buffer_ = *std::move(buffer);
    return absl::OkStatus();
  }
  void Free() { buffer_ = Buffer(); }

  // Reads those of the ids that the table admits from its store. An id that the store lacks is
  // marked in `absent` or, if that is null, is an error.
  absl::Status Load(const std::ranges::range auto& ids, RecordCopier& copier,
                    std::vector<bool>* absent = nullptr) {
    std::vector<RowRef> rows;
    for (auto id = ids.begin(); id != ids.end() && slot_size_ > 0; rows.clear()) {
      for (; id != ids.end() && std::ssize(rows) < block_rows(); ++id) {
        if (adapter_.schema().Admits(*id)) rows.push_back({*id, RecordOf(*id)});
      }
      LARDER_RETURN_IF_ERROR(copier.Load({{&adapter_, absl::MakeSpan(rows)}}, nullptr));
      for (const RowRef& row : rows) {
        if (row.found) continue;
        if (absent == nullptr) return adapter_.NoRow(row.id);
        absent->resize(adapter_.schema().rows);
        (*absent)[row.id] = true;
      }
    }
    return absl::OkStatus();
  }

 private:
  const TierMemory memory_;
  StoreAdapter& adapter_;
  const size_t slot_size_;
  Buffer buffer_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RESIDENT_TABLE_BUFFER_H_
