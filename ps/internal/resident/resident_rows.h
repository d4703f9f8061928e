// Holds a read-only resident table, which is a table kept whole in a device's memory.

#ifndef LARDER_PS_INTERNAL_RESIDENT_RESIDENT_ROWS_H_
#define LARDER_PS_INTERNAL_RESIDENT_RESIDENT_ROWS_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "base/concurrency/background_thread.h"
#include "base/concurrency/reader_writer_lock.h"
#include "ps/internal/resident/table_buffer.h"

namespace larder::ps {

// A read-only resident table. The rows are a copy, never a mapping of a file, so nothing that
// happens to the file can raise SIGBUS or change them. If the device is the host and the store is
// already in host memory, the store's memory is used without a copy. Thread-safe.
class ResidentRows : public std::enable_shared_from_this<ResidentRows> {
 public:
  // Holds no rows until Load or LoadInBackground is called.
  ResidentRows(TierMemory memory, std::shared_ptr<StoreAdapter> adapter, BackgroundThread& worker)
      : memory_(memory),
        adapter_(std::move(adapter)),
        worker_(worker),
        buffer_(memory, *adapter_) {}

  // Load allocates the memory at once, and leaves the copy to the worker only for host memory.
  absl::Status Load();
  void LoadInBackground();
  bool wanted() const { return wanted_; }

  // Null until the copy is complete. A failed copy stays incomplete until ResumeCopy is called.
  const std::byte* data() const { return data_.load(std::memory_order_acquire); }

  // Finishes the copy on the calling thread, if it is incomplete, and returns data(). Fails as the
  // store and the device do, and can then be repeated.
  absl::StatusOr<const std::byte*> Complete();

  // Starts at 1, and grows with each call of Replace.
  uint64_t revision() const { return revision_; }

  // Replaces the store, and reads the changed rows. If `changed_ids` is unknown or long, or the
  // read fails, the worker copies the whole table again. No one may be using data() or the adapter.
  void Replace(StoreAdapter::Backing& backing,
               const std::optional<std::vector<int64_t>>& changed_ids);

  // Resumes a copy that has failed. Cheap if no copy has failed.
  void ResumeCopy();

  // Ends a copy in the background early.
  void Cancel();

 private:
  bool BorrowFromStore();
  void BeginCopy();
  void OfferCopy();
  // The worker's task, which pauses as a Pacer says.
  void CopyAtPace();
  // Copies one block, and returns whether there is more to copy.
  bool ContinueCopy(RecordCopier& copier);

  const TierMemory memory_;
  const std::shared_ptr<StoreAdapter> adapter_;
  BackgroundThread& worker_;
  std::atomic<const std::byte*> data_ = nullptr;
  std::atomic<uint64_t> revision_ = 1;
  std::atomic<bool> wanted_ = false;
  std::atomic<bool> needed_whole_ = false;  // Complete has been called.
  std::mutex cancel_mutex_;
  std::condition_variable on_cancel_;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> stalled_ = false;  // The copy has failed, and the worker has stopped.
  // Guards the members below. The worker holds it shared for each block, and Replace holds it
  // exclusively.
  ReaderWriterLock lock_;
  TableBuffer buffer_;
  std::optional<int64_t> next_row_;  // Set while there is a copy to finish.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RESIDENT_RESIDENT_ROWS_H_
