// A whole table in a device's memory.

#ifndef LARDER_PS_INTERNAL_RESIDENT_RESIDENT_ROWS_H_
#define LARDER_PS_INTERNAL_RESIDENT_RESIDENT_ROWS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/reader_writer_lock.h"
#include "device/context.h"
#include "ps/internal/memory.h"
#include "ps/internal/source.h"
#include "ps/internal/worker.h"

namespace larder::ps {

// Room for all of a table's records, each padded as a slot is.
absl::StatusOr<Buffer> AllocateTable(Memory memory, const Source& source);

// Fills that room, a block of ascending ids at a time. Not thread-safe.
class TableFiller {
 public:
  using Read = absl::FunctionRef<absl::Status(absl::Span<RowRef>)>;

  TableFiller(Memory memory, const Source& source);

  bool done() const { return next_row_ == rows_; }
  absl::Status FillBlock(std::byte* table, Read read);
  absl::Status FillRest(std::byte* table, Read read);

 private:
  const Memory memory_;
  const Source& source_;
  const size_t slot_size_;
  const int64_t rows_;
  int64_t next_row_ = 0;
  Scratch staging_;
  std::unique_ptr<Stream> stream_;
  std::vector<RowRef> block_;
};

// A table that is only read. The rows are a copy, never a mapping of a file: nothing that happens
// to the file can raise SIGBUS or change them. Host memory needs no copy of a store that lies
// there. Thread-safe.
class ResidentRows : public std::enable_shared_from_this<ResidentRows> {
 public:
  // For host memory the copy is left to `worker`.
  static absl::StatusOr<std::shared_ptr<ResidentRows>> Load(Memory memory,
                                                            std::shared_ptr<Source> source,
                                                            Worker& worker);

  // Null until the copy is complete, which after a failure it is not before ResumeCopy.
  const std::byte* data() const { return data_.load(std::memory_order_acquire); }

  // Swaps the source's backing, and reads the changed rows. If they are unknown or many, or that
  // fails, the worker copies the table anew. No one may be using data() or the source.
  void Replace(Source::Backing& backing, const std::optional<std::vector<int64_t>>& changed_ids);

  // Lets a copy that has failed go on. Cheap if there is none.
  void ResumeCopy();

  // Ends a copy in the background early.
  void Cancel() { cancelled_ = true; }

 private:
  ResidentRows(Memory memory, std::shared_ptr<Source> source, Worker& worker);

  bool BorrowFromStore();
  void BeginCopy();
  void OfferCopy();
  // Whether there is more to do.
  bool ContinueCopy();
  absl::Status CopyBlock();
  absl::Status Patch(absl::Span<const int64_t> ids);

  const Memory memory_;
  const std::shared_ptr<Source> source_;
  Worker& worker_;
  std::atomic<const std::byte*> data_ = nullptr;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> stalled_ = false;  // The copy has failed, and the worker has let go of it.
  // The worker is inside for each block, and Replace closes it. Guards the rest.
  ReaderWriterLock lock_;
  Buffer buffer_;
  std::optional<TableFiller> filler_;  // Set while there is a copy to finish.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RESIDENT_RESIDENT_ROWS_H_
