// Moves records between the host and a tier's memory.

#ifndef LARDER_PS_INTERNAL_MOVER_H_
#define LARDER_PS_INTERNAL_MOVER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/context.h"
#include "ps/internal/memory.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Records of one store, whose `data` are addresses in the tier's memory.
struct Transfer {
  RowStore* store = nullptr;
  absl::Span<RowRef> rows;
};

// On a device, records cross in large copies through staging buffers, and swap kernels scatter or
// gather them, all on a stream of the mover's own. A device that does not compute swaps straight
// from and to the host's buffer. Every call has ended when it returns. Not thread-safe.
class Mover {
 public:
  explicit Mover(Memory memory);

  // Reads from the stores and sets each row's `found`, or writes to them. `pool` may be null.
  absl::Status Load(absl::Span<const Transfer> transfers, ThreadPool* pool);
  absl::Status Save(absl::Span<const Transfer> transfers, ThreadPool* pool);

  // Between the records at `addresses` and as many `rows` on the host.
  absl::Status CopyIn(absl::Span<const RowRef> rows, absl::Span<const int64_t> addresses,
                      size_t size);
  absl::Status CopyOut(absl::Span<const int64_t> addresses, absl::Span<const RowRef> rows,
                       size_t size);

  // The copy stream, made on first use.
  absl::StatusOr<Stream*> stream();

 private:
  // Two buffers of one layout: a list of addresses, and then their records, padded as slots are.
  // They are one and the same if the device does not compute.
  struct Staging {
    int64_t* host_list() const { return reinterpret_cast<int64_t*>(host); }
    RowList DeviceList(size_t first, size_t count) const;
    // Queues a copy of these bytes from one buffer to the other.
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
  absl::Status SaveFromDevice(const Transfer& transfer);
  // Reads the staged transfers, and queues each few for the device while it reads the next.
  absl::Status ReadAndSend(const Staging& staging, ThreadPool* pool);
  absl::Status ReadStores(absl::Span<const Transfer> transfers, ThreadPool* pool);

  size_t SlotSizeOf(const Transfer& transfer) const;

  Memory memory_;
  Scratch host_staging_;
  Scratch device_staging_;
  std::unique_ptr<Stream> stream_;
  std::vector<RowRef> staged_rows_;
  std::vector<Transfer> staged_transfers_;
  std::vector<Transfer> pieces_;
};

inline int64_t AddressOf(const std::byte* data) { return reinterpret_cast<intptr_t>(data); }

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_MOVER_H_
