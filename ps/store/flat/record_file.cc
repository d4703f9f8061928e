#include "ps/store/flat/record_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/file_faults.h"
#include "base/folder.h"
#include "base/numbers/hash.h"
#include "base/status.h"
#include "base/write_behind.h"
#include "ps/store/flat/crc32c.h"

namespace larder::ps {
namespace {

constexpr size_t kRecordBlockBytes = size_t{512} << 10;

// Uninitialised room for stored records. A thread reuses its own room for up to a block of them, so
// it may have only one Staging at a time.
class Staging {
 public:
  explicit Staging(size_t size)
      : large_(size > kRecordBlockBytes ? std::make_unique_for_overwrite<std::byte[]>(size)
                                        : nullptr) {}

  std::byte* data() const {
    thread_local const auto block = std::make_unique_for_overwrite<std::byte[]>(kRecordBlockBytes);
    return large_ != nullptr ? large_.get() : block.get();
  }

 private:
  const std::unique_ptr<std::byte[]> large_;
};

}  // namespace

int64_t RecordLayout::stride() const {
  return static_cast<int64_t>((stores_id ? sizeof(int64_t) : 0) + size + sizeof(uint32_t));
}

size_t RecordLayout::records_per_block() const {
  return std::max<size_t>(kRecordBlockBytes / (stride() + sizeof(RecordRead)), 1);
}

absl::StatusOr<std::shared_ptr<RecordFile>> RecordFile::Open(const std::string& path, uint64_t salt,
                                                             Access access, bool direct_io) {
  // Truncating an old file would also empty its other links.
  if (access == Access::kCreate) LARDER_RETURN_IF_ERROR(RemovePath(path));
  FileDescriptor appender;
  if (access != Access::kRead) {
    const int flags = O_WRONLY | O_APPEND | O_CLOEXEC | (access == Access::kCreate ? O_CREAT : 0);
    appender = FileDescriptor(open(path.c_str(), flags, 0666));
    if (appender.get() < 0) return FileErrorFromErrno(path, "open");
  }
  LARDER_ASSIGN_OR_RETURN(File file, File::Open(path));
  LARDER_ASSIGN_OR_RETURN(ExtentReader reader,
                          ExtentReader::Create(std::make_shared<File>(std::move(file)), direct_io,
                                               /*use_io_uring=*/true));
  return std::shared_ptr<RecordFile>(new RecordFile(std::move(reader), std::move(appender), salt));
}

uint32_t RecordFile::ChecksumOf(const RecordLayout& layout, int64_t id,
                                const std::byte* bytes) const {
  return Crc32c(static_cast<uint32_t>(HashOf(salt_ + layout.tag, id)), bytes, layout.size);
}

absl::StatusOr<int64_t> RecordFile::Append(const RecordLayout& layout,
                                           absl::Span<const RowRef> records) {
  const int64_t size = std::ssize(records) * layout.stride();
  const Staging staging(size);
  std::byte* next = staging.data();
  for (const RowRef& record : records) {
    if (layout.stores_id) {
      std::memcpy(next, &record.id, sizeof(record.id));
      next += sizeof(record.id);
    }
    const uint32_t checksum = ChecksumOf(layout, record.id, record.data);
    next = std::copy_n(record.data, layout.size, next);
    std::memcpy(next, &checksum, sizeof(checksum));
    next += sizeof(checksum);
  }
  const std::string_view bytes(reinterpret_cast<const char*>(staging.data()), size);
  std::unique_lock lock(mutex_);
  LARDER_RETURN_IF_ERROR(WriteAll(appender_, bytes, path()));
  const int64_t end = lseek(appender_.get(), 0, SEEK_CUR);
  if (end < 0) return FileErrorFromErrno(path(), "write");
  size_.store(end, std::memory_order_relaxed);
  lock.unlock();
  WriteBehind(appender_.get(), end - size, end);
  return end - size;
}

absl::Status RecordFile::Read(const RecordLayout& layout, absl::Span<RecordRead> reads,
                              Ids ids) const {
  const size_t step = layout.records_per_block();
  for (size_t first = 0; first < reads.size(); first += step)
    LARDER_RETURN_IF_ERROR(ReadBlock(layout, reads.subspan(first, step), ids));
  return absl::OkStatus();
}

absl::Status RecordFile::ReadBlock(const RecordLayout& layout, absl::Span<RecordRead> reads,
                                   Ids ids) const {
  const int64_t stride = layout.stride();
  const Staging staging(reads.size() * stride);
  std::vector<Extent> extents;
  extents.reserve(reads.size());
  const auto longest = static_cast<int64_t>(reader_.max_extent_size());
  std::byte* next = staging.data();
  for (size_t i = 0; i < reads.size();) {
    int64_t offset = reads[i].offset;
    int64_t end = offset;
    for (; i < reads.size() && reads[i].offset == end; ++i) end += stride;
    for (int64_t size = 0; offset < end; offset += size, next += size) {
      size = std::min(end - offset, longest);
      extents.push_back({offset, static_cast<size_t>(size), next});
    }
  }
  LARDER_RETURN_IF_ERROR(reader_.Read(extents));

  next = staging.data();
  for (RecordRead& read : reads) {
    if (ids == Ids::kStored) std::memcpy(&read.id, next, sizeof(read.id));
    const std::byte* const bytes = next + (layout.stores_id ? sizeof(read.id) : 0);
    uint32_t checksum = 0;
    std::memcpy(&checksum, bytes + layout.size, sizeof(checksum));
    if (checksum != ChecksumOf(layout, read.id, bytes)) {
      return absl::DataLossError(
          absl::StrCat(path(), ": the record at byte ", read.offset, " is damaged"));
    }
    std::copy_n(bytes, layout.size, read.to);
    next += stride;
  }
  return absl::OkStatus();
}

absl::Status RecordFile::Sync() {
  const std::scoped_lock lock(mutex_);
  if (sync_failure_.ok() &&
      (FileFaultInjected(FileOperation::kSync, path()) || fdatasync(appender_.get()) != 0)) {
    sync_failure_ = FileErrorFromErrno(path(), "sync");
  }
  return sync_failure_;
}

bool RecordFile::SyncHasFailed() const {
  const std::scoped_lock lock(mutex_);
  return !sync_failure_.ok();
}

}  // namespace larder::ps
