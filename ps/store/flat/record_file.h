// A file of checksummed records, which is only ever appended to. It holds both the rows of tables
// and the nodes of their indexes. A record is stored as
//
//   its id, in 8 bytes, if the layout says so
//   its bytes
//   their CRC-32C, in 4 bytes
//
// Numbers are little-endian. The checksum starts from a hash of the file's salt, the layout's tag
// and the id, so a record that is intact but belongs elsewhere fails the check too.

#ifndef LARDER_PS_STORE_FLAT_RECORD_FILE_H_
#define LARDER_PS_STORE_FLAT_RECORD_FILE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/file.h"
#include "ps/store/extent_reader.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Describes one kind of record in a file, such as the rows of one table.
struct RecordLayout {
  // The bytes that a record takes in the file.
  int64_t stride() const;
  // How many records to read or append at a time, so that buffers stay small.
  size_t records_per_block() const;

  uint64_t tag = 0;
  size_t size = 0;
  bool stores_id = false;
};

// A record to read: which one it must be, where it is in the file, and where its bytes go.
struct RecordRead {
  int64_t id = 0;
  int64_t offset = 0;
  std::byte* to = nullptr;
};

// A full disk is ResourceExhausted, and damage is DataLoss. Thread-safe.
class RecordFile {
 public:
  enum class Access : uint8_t {
    kRead,
    kAppend,
    kCreate,  // Appends to a new file, which takes the place of any file of that name.
  };
  enum class Ids : uint8_t {
    kGiven,
    kStored,  // Read() sets each id from the file. The layout must store ids.
  };

  static absl::StatusOr<std::shared_ptr<RecordFile>> Open(const std::string& path, uint64_t salt,
                                                          Access access, bool direct_io);

  const std::string& path() const { return reader_.file().path(); }
  uint64_t salt() const { return salt_; }
  int64_t size() const { return size_.load(std::memory_order_relaxed); }
  bool reads_wait() const { return reader_.reads_wait(); }

  // Appends the records end to end, and returns the offset of the first. A failure may leave unused
  // bytes in the file, and the call may be repeated.
  absl::StatusOr<int64_t> Append(const RecordLayout& layout, absl::Span<const RowRef> records);

  absl::Status Read(const RecordLayout& layout, absl::Span<RecordRead> reads,
                    Ids ids = Ids::kGiven) const;

  // Makes the appended records durable. If the disk fails here, the kernel forgets which pages it
  // could not write, so all later calls fail too.
  absl::Status Sync();
  bool SyncHasFailed() const;

 private:
  RecordFile(ExtentReader reader, FileDescriptor appender, uint64_t salt)
      : reader_(std::move(reader)),
        appender_(std::move(appender)),
        salt_(salt),
        size_(reader_.file().size()) {}

  uint32_t ChecksumOf(const RecordLayout& layout, int64_t id, const std::byte* bytes) const;
  absl::Status ReadBlock(const RecordLayout& layout, absl::Span<RecordRead> reads, Ids ids) const;

  const ExtentReader reader_;
  const FileDescriptor appender_;
  const uint64_t salt_;
  mutable std::mutex mutex_;  // Guards changes to the rest.
  std::atomic<int64_t> size_;
  absl::Status sync_failure_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_FLAT_RECORD_FILE_H_
