// Copies records, which are table rows with their optimizer state, in and out of a cache tier's
// memory. That memory may be on a device. The other end of each copy is a store or a host buffer.

#ifndef LARDER_PS_INTERNAL_RECORD_COPIER_H_
#define LARDER_PS_INTERNAL_RECORD_COPIER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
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
  explicit RecordCopier(TierMemory memory)
      : memory_(memory), host_staging_(memory.host_side()), device_staging_(memory) {}

  // Load reads from the stores and sets each row's `found`. `pool` may be null.
  absl::Status Load(absl::Span<const Transfer> transfers, ThreadPool* pool);
  absl::Status Save(const Transfer& transfer);

  // CopyIn copies the host's `rows` to the records at `addresses`, and CopyOut does the reverse.
  // The records are those of `store`, which is not called.
  absl::Status CopyIn(absl::Span<const RowRef> rows, absl::Span<const int64_t> addresses,
                      RowStore& store);
  absl::Status CopyOut(absl::Span<const int64_t> addresses, absl::Span<const RowRef> rows,
                       RowStore& store);
  // Copies the slots at `addresses` to consecutive slots from `to` on.
  absl::Status Pack(absl::Span<const int64_t> addresses, std::byte* to, size_t slot_size);

  // The copy stream, made on first use.
  absl::StatusOr<Stream*> stream();

 private:
  // Makes room for a list of `count` addresses and then for their records, in `host_` and at the
  // same offsets in `device_`. Returns the offset of the records.
  absl::StatusOr<size_t> Stage(size_t count, size_t record_bytes, bool on_device = true);
  // These queue a copy of a range of staged bytes to the device, and give a part of the list there.
  void Send(size_t begin, size_t end);
  RowList DeviceList(size_t first, size_t count) const;
  // Brings slots to the host, and returns them end to end. They last until the next call.
  absl::StatusOr<std::byte*> Download(absl::Span<const int64_t> addresses, size_t slot_size);
  // Calls `fill` to put the transfers' records into host memory, in groups, and copies each group
  // to the device while the next is filled.
  absl::Status Upload(absl::Span<const Transfer> transfers,
                      absl::FunctionRef<absl::Status(absl::Span<const Transfer>)> fill);
  size_t SlotSizeOf(const RowStore& store) const {
    return memory_.SlotSize(store.schema().record_size());
  }

  TierMemory memory_;
  ScratchSpace host_staging_;
  ScratchSpace device_staging_;
  std::byte* host_ = nullptr;
  std::byte* device_ = nullptr;  // Equal to `host_` if the device does not compute.
  std::unique_ptr<Stream> stream_;
  std::vector<RowRef> staged_rows_;
  std::vector<Transfer> staged_transfers_;
  std::vector<Transfer> pieces_;
};

inline int64_t AddressOf(const std::byte* data) { return reinterpret_cast<intptr_t>(data); }

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RECORD_COPIER_H_
