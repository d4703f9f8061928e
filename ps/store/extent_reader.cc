#include "ps/store/extent_reader.h"

#include <fcntl.h>
#include <liburing.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <numeric>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/file_faults.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// Reads in flight on one thread.
constexpr int kLanes = 128;
// Each submission costs a wake-up and a call on the disk, so lanes are refilled in groups.
constexpr int kLanesPerRefill = 32;
// Fewer reads than this are cheaper one by one when the page cache has them.
constexpr size_t kMinBufferedBatch = 4;
constexpr size_t kMaxBlockSize = 4096;
constexpr size_t kMaxDirectExtent = 2 * kMaxBlockSize;
constexpr size_t kMaxBufferedExtent = size_t{1} << 20;

std::byte* LaneBuffer(int lane) {
  struct alignas(kMaxBlockSize) Buffers {
    std::array<std::array<std::byte, kMaxDirectExtent + kMaxBlockSize>, kLanes> lanes;
  };
  thread_local const std::unique_ptr<Buffers> buffers = std::make_unique_for_overwrite<Buffers>();
  return buffers->lanes[lane].data();
}

class IoUring {
 public:
  IoUring() : open_(io_uring_queue_init(kLanes, &ring_, 0) == 0) {}
  IoUring(const IoUring&) = delete;
  IoUring& operator=(const IoUring&) = delete;
  ~IoUring() { Close(); }

  // Null if the system forbids io_uring. Also null in a forked child, which would share the ring
  // with its parent.
  io_uring* get() { return open_ && getpid() == owner_ ? &ring_ : nullptr; }

  // Closes a ring whose submission failed. First waits for the `unfinished` reads that the kernel
  // has already accepted.
  void Abandon(unsigned unfinished) {
    for (unsigned left = unfinished - io_uring_sq_ready(&ring_); left > 0;) {
      io_uring_cqe* completion = nullptr;
      const int result = io_uring_wait_cqe(&ring_, &completion);
      if (result == -EINTR) continue;
      CHECK_EQ(result, 0) << "io_uring lost reads that may still write to memory";
      io_uring_cqe_seen(&ring_, completion);
      --left;
    }
    Close();
  }

 private:
  void Close() {
    if (std::exchange(open_, false)) io_uring_queue_exit(&ring_);
  }

  io_uring ring_{};
  bool open_;
  const pid_t owner_ = getpid();
};

}  // namespace

absl::StatusOr<ExtentReader> ExtentReader::Create(std::shared_ptr<const File> file, bool direct_io,
                                                  bool use_io_uring) {
  ExtentReader reader(std::move(file), use_io_uring);
  if (!direct_io) return reader;
  // Reopens the file through its descriptor, since its path may name another file by now.
  const std::string same_file = absl::StrCat("/proc/self/fd/", reader.file().fd());
  reader.direct_fd_ = FileDescriptor(open(same_file.c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT));
  if (!reader.direct()) {
    return absl::FailedPreconditionError(
        FileErrorFromErrno(reader.file().path(), "open for direct I/O").message());
  }
  // Tests whether direct I/O accepts 512-byte blocks. A hole can be read at any alignment, so the
  // test is valid only where the file has no hole.
  constexpr int64_t kSector = 512;
  const int fd = reader.direct_fd_.get();
  const bool takes_sectors = lseek(fd, 0, SEEK_HOLE) >= 2 * kSector &&
                             pread(fd, LaneBuffer(0), kSector, kSector) == kSector;
  reader.block_size_ = takes_sectors ? kSector : kMaxBlockSize;
  return reader;
}

size_t ExtentReader::max_extent_size() const {
  return direct() ? kMaxDirectExtent : kMaxBufferedExtent;
}

absl::Status ExtentReader::Read(absl::Span<const Extent> extents) const {
  if (FileFaultInjected(FileOperation::kRead, file_->path()))
    return FileErrorFromErrno(file_->path(), "read");
  if (use_io_uring_ && extents.size() >= (direct() ? 2 : kMinBufferedBatch) &&
      ReadThroughRing(extents)) {
    return absl::OkStatus();
  }
  for (const Extent& extent : extents) LARDER_RETURN_IF_ERROR(ReadOne(extent));
  return absl::OkStatus();
}

Extent ExtentReader::Widen(const Extent& extent, int lane) const {
  if (!direct()) return extent;
  const int64_t lead = extent.offset % block_size_;
  return {extent.offset - lead, RoundUp(lead + extent.size, block_size_), LaneBuffer(lane)};
}

bool ExtentReader::Deliver(const Extent& extent, int lane, int64_t result) const {
  const int64_t lead = direct() ? extent.offset % block_size_ : 0;
  if (std::cmp_less(result, lead + extent.size)) return false;
  if (direct()) std::memcpy(extent.to, LaneBuffer(lane) + lead, extent.size);
  return true;
}

absl::Status ExtentReader::ReadOne(const Extent& extent) const {
  if (!direct()) return file_->ReadAt(extent.offset, extent.size, extent.to);
  const Extent wide = Widen(extent, 0);
  const int64_t result =
      TEMP_FAILURE_RETRY(pread(direct_fd_.get(), wide.to, wide.size, wide.offset));
  if (result < 0) return FileErrorFromErrno(file_->path(), "read");
  if (Deliver(extent, 0, result)) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(file_->path(), ": the file ends before byte ", extent.offset + extent.size));
}

bool ExtentReader::ReadThroughRing(absl::Span<const Extent> extents) const {
  thread_local IoUring thread_ring;
  io_uring* const ring = thread_ring.get();
  if (ring == nullptr) return false;

  std::array<const Extent*, kLanes> extent_in_lane;
  std::array<int, kLanes> idle_lanes;
  std::iota(idle_lanes.begin(), idle_lanes.end(), 0);
  int idle = kLanes;
  bool ok = true;
  while ((ok && !extents.empty()) || idle < kLanes) {
    for (; ok && !extents.empty() && idle > 0; extents.remove_prefix(1)) {
      const int lane = idle_lanes[--idle];
      extent_in_lane[lane] = &extents.front();
      const Extent wide = Widen(extents.front(), lane);
      io_uring_sqe* const request = io_uring_get_sqe(ring);
      io_uring_prep_read(request, direct() ? direct_fd_.get() : file_->fd(), wide.to, wide.size,
                         wide.offset);
      io_uring_sqe_set_data64(request, lane);
    }
    const int awaited = std::min(kLanes - idle, extents.empty() ? kLanes : kLanesPerRefill);
    if (const int result = io_uring_submit_and_wait(ring, awaited);
        result < 0 && result != -EINTR) {
      thread_ring.Abandon(kLanes - idle);
      return false;
    }
    for (io_uring_cqe* done = nullptr; io_uring_peek_cqe(ring, &done) == 0;
         io_uring_cqe_seen(ring, done)) {
      const auto lane = static_cast<int>(io_uring_cqe_get_data64(done));
      ok = Deliver(*extent_in_lane[lane], lane, done->res) && ok;
      idle_lanes[idle++] = lane;
    }
  }
  return ok;
}

}  // namespace larder::ps
