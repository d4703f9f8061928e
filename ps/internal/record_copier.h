// Copies records, which are table rows with their optimizer state, in and out of a cache tier's
// memory. That memory may be on a device. The other end of each copy is a store or a host buffer.

#ifndef LARDER_PS_INTERNAL_RECORD_COPIER_H_
#define LARDER_PS_INTERNAL_RECORD_COPIER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/context.h"
#include "ps/internal/tier_memory.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Records of one store, whose `data` are addresses in the tier's memory.
struct Transfer {
  RowStore* store = nullptr;
  absl::Span<RowRef> rows;
};

// For a device, records are transferred in large copies through staging buffers, and swap kernels
// scatter or gather the records, all on the copier's own stream. A device that does not compute
// swaps directly from and to the host's staging buffer. Every call waits for its copies to finish.
// Not thread-safe.
class RecordCopier {
 public:
  explicit RecordCopier(TierMemory memory);

  // Load reads from the stores and sets each row's `found`. `pool` may be null.
  absl::Status Load(absl::Span<const Transfer> transfers, ThreadPool* pool);
  absl::Status Save(const Transfer& transfer);

  // CopyIn copies the host's `rows` to the records at `addresses`, and CopyOut does the reverse.
  // Each record has `size` bytes.
  absl::Status CopyIn(absl::Span<const RowRef> rows, absl::Span<const int64_t> addresses,
                      size_t size);
  absl::Status CopyOut(absl::Span<const int64_t> addresses, absl::Span<const RowRef> rows,
                       size_t size);
  // Copies the slots at `addresses` to consecutive slots from `to` on.
  absl::Status Pack(absl::Span<const int64_t> addresses, std::byte* to, size_t slot_size);

  // The copy stream, made on first use.
  absl::StatusOr<Stream*> stream();

 private:
  // A host buffer and a device buffer with the same layout: a list of addresses, and then their
  // records, padded as slots are. If the device does not compute, both are the host buffer.
  struct Staging {
    int64_t* host_list() const { return reinterpret_cast<int64_t*>(host); }
    RowList DeviceList(size_t first, size_t count) const;
    // These queue a copy of a range of bytes: Send to the device buffer, and Fetch to the host
    // buffer.
    void Send(size_t offset, size_t count) const;
    void Fetch(size_t offset, size_t count) const;

    Stream* stream = nullptr;
    std::byte* host = nullptr;
    std::byte* device = nullptr;
    size_t records_offset = 0;
    size_t size = 0;
  };

  absl::StatusOr<Staging> Stage(size_t count, size_t record_bytes);
  // Brings the records at the staging's addresses into its host buffer.
  absl::Status Gather(const Staging& staging, size_t count, size_t slot_size) const;
  // Reads the staged transfers in groups, and copies each group to the device while it reads the
  // next.
  absl::Status ReadAndSend(const Staging& staging, ThreadPool* pool);
  absl::Status ReadStores(absl::Span<const Transfer> transfers, ThreadPool* pool);

  size_t SlotSizeOf(const Transfer& transfer) const;

  TierMemory memory_;
  ScratchSpace host_staging_;
  ScratchSpace device_staging_;
  std::unique_ptr<Stream> stream_;
  std::vector<RowRef> staged_rows_;
  std::vector<Transfer> staged_transfers_;
  std::vector<Transfer> pieces_;
};

inline int64_t AddressOf(const std::byte* data) { return reinterpret_cast<intptr_t>(data); }

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RECORD_COPIER_H_
