#include "ps/store/extent_reader.h"

#include <fcntl.h>
#include <liburing.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/file_faults.h"
#include "base/numbers/rounding.h"
#include "base/status.h"

namespace larder::ps {
namespace {

// Reads in flight on one thread. A lane is the place of one of them.
constexpr int kLanes = 128;
constexpr size_t kMaxBlockSize = 4096;
// The most bytes of the file that one read through a lane's buffer covers, before alignment.
constexpr size_t kMaxLaneSpan = size_t{32} << 10;

std::byte* LaneBuffer(int lane) {
  struct alignas(kMaxBlockSize) Buffers {
    std::array<std::array<std::byte, kMaxLaneSpan + kMaxBlockSize>, kLanes> lanes;
  };
  thread_local const std::unique_ptr<Buffers> buffers = std::make_unique_for_overwrite<Buffers>();
  return buffers->lanes[lane].data();
}

// An io_uring for one thread, with room for one registered file.
class IoUring {
 public:
  // The calling thread's ring. Null if the system forbids io_uring.
  static IoUring* OfThisThread() {
    thread_local std::optional<IoUring> ring;
    // A forked child must not use the ring that it shares with its parent.
    if (!ring || ring->owner_ != getpid()) ring.emplace();
    return ring->open_ ? &*ring : nullptr;
  }

  IoUring() {
    // With these flags, from Linux 6.1 on, a finished read does not interrupt the thread.
    constexpr unsigned kFlags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN;
    open_ = io_uring_queue_init(kLanes, &ring_, kFlags) == 0 ||
            io_uring_queue_init(kLanes, &ring_, 0) == 0;
    if (const int none = -1; open_) io_uring_register_files(&ring_, &none, 1);
  }
  IoUring(const IoUring&) = delete;
  IoUring& operator=(const IoUring&) = delete;
  ~IoUring() { Close(); }

  io_uring* get() { return &ring_; }

  // Makes `fd` the registered file 0, or empties that slot if `fd` is -1. False on failure.
  bool Register(int fd) { return io_uring_register_files_update(&ring_, 0, &fd, 1) == 1; }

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
  bool open_ = false;
  const pid_t owner_ = getpid();
};

// Opens the file through its descriptor, since its path may name another file by now.
int Reopen(const File& file, int flags) {
  return open(absl::StrCat("/proc/self/fd/", file.fd()).c_str(), O_RDONLY | O_CLOEXEC | flags);
}

}  // namespace

// What the readers of one file have in common: its descriptors, and whether its reads wait.
class ExtentReader::Source {
 public:
  // A model's tables often lie in one file, so its descriptors are not opened for each of them.
  static absl::StatusOr<std::shared_ptr<Source>> Of(std::shared_ptr<const File> file, bool direct) {
    static std::mutex mutex;
    static auto* const all = new std::map<std::pair<const File*, bool>, std::weak_ptr<Source>>;
    const std::lock_guard lock(mutex);
    std::erase_if(*all, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<Source>& known = (*all)[{file.get(), direct}];
    std::shared_ptr<Source> source = known.lock();
    if (source != nullptr) return source;
    source = std::make_shared<Source>(std::move(file));
    if (direct) LARDER_RETURN_IF_ERROR(source->OpenDirect());
    known = source;
    return source;
  }

  explicit Source(std::shared_ptr<const File> file) : file_(std::move(file)) {
    for (std::atomic<int>& stripe : stripes_) stripe = -1;
    // A read at the file's end touches no data.
    std::byte unused;
    const iovec into = {&unused, 1};
    tries_page_cache_ =
        preadv2(file_->fd(), &into, 1, file_->size(), RWF_NOWAIT) >= 0 || errno == EAGAIN;
  }
  ~Source() {
    for (const std::atomic<int>& stripe : stripes_) CloseStripe(stripe);
  }

  const File& file() const { return *file_; }
  bool direct() const { return direct_fd_.get() >= 0; }
  int64_t block_size() const { return block_size_; }
  // Whether the file system can try the page cache without blocking. If it cannot, io_uring hands
  // every read to a worker thread, which is far slower than pread.
  bool tries_page_cache() const { return tries_page_cache_; }

  // The calling thread's descriptor for scattered reads. The kernel writes to an open file's state
  // on every read, so threads that share a descriptor contend for that cache line.
  int ScatteredFd() {
    if (direct()) return direct_fd_.get();
    static std::atomic<size_t> threads = 0;
    thread_local const size_t thread = threads++;
    std::atomic<int>& stripe = stripes_[thread % stripes_.size()];
    int fd = stripe.load(std::memory_order_acquire);
    if (fd >= 0) return fd;
    const int opened = OpenStripe();
    if (stripe.compare_exchange_strong(fd, opened)) return opened;
    CloseStripe(opened);
    return fd;
  }

  bool reads_wait() const {
    return direct() || wait_score_.load(std::memory_order_relaxed) >= kWaitingScore;
  }

  // Threads may overwrite each other's counts, which an estimate can afford. While no read waits,
  // nothing is written.
  void CountReads(int64_t reads, int64_t waited) {
    const int64_t before = wait_score_.load(std::memory_order_relaxed);
    const int64_t after =
        std::clamp<int64_t>(before + waited * kScorePerWait - reads, 0, 4 * kWaitingScore);
    if (after != before) wait_score_.store(after, std::memory_order_relaxed);
  }

 private:
  // A wait for the disk takes about as long as this many reads from the page cache. Each read takes
  // one off the score, so the score rises while waiting takes most of the time.
  static constexpr int64_t kScorePerWait = 128;
  static constexpr int64_t kWaitingScore = 32 * kScorePerWait;

  absl::Status OpenDirect() {
    direct_fd_ = FileDescriptor(Reopen(*file_, O_DIRECT));
    if (!direct()) {
      return absl::FailedPreconditionError(
          FileErrorFromErrno(file_->path(), "open for direct I/O").message());
    }
    // Tests whether direct I/O accepts 512-byte blocks. A hole can be read at any alignment, so the
    // test is valid only where the file has no hole.
    constexpr int64_t kSector = 512;
    const int fd = direct_fd_.get();
    const bool takes_sectors = lseek(fd, 0, SEEK_HOLE) >= 2 * kSector &&
                               pread(fd, LaneBuffer(0), kSector, kSector) == kSector;
    block_size_ = takes_sectors ? kSector : kMaxBlockSize;
    return absl::OkStatus();
  }

  // Returns a new descriptor without read-ahead, or the file's own if none can be spared.
  int OpenStripe() {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const int fd = ++open_stripes <= limit.rlim_cur / 8 ? Reopen(*file_, 0) : -1;
    if (fd < 0) {
      --open_stripes;
      return file_->fd();
    }
    // Both only add speed. The first is refused unless the user owns the file.
    fcntl(fd, F_SETFL, O_NOATIME);
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    return fd;
  }

  void CloseStripe(int fd) {
    if (fd < 0 || fd == file_->fd()) return;
    close(fd);
    --open_stripes;
  }

  // Of all files.
  static inline std::atomic<rlim_t> open_stripes = 0;

  const std::shared_ptr<const File> file_;
  FileDescriptor direct_fd_;
  int64_t block_size_ = 1;
  bool tries_page_cache_ = false;
  // The descriptors for scattered reads, each -1 until a thread needs it.
  std::array<std::atomic<int>, 16> stripes_;
  std::atomic<int64_t> wait_score_ = 0;
};

// The state of one call of Read.
class ExtentReader::Call {
 public:
  explicit Call(Source& source)
      : source_(source),
        fd_(source.ScatteredFd()),
        max_gap_(source.reads_wait() ? kMaxGapOnDisk : kMaxGapInMemory) {}
  ~Call() {
    if (!source_.direct()) source_.CountReads(reads_, waited_);
  }

  // False if anything went wrong. The caller then reads the extents one by one, which either
  // succeeds or yields a precise error.
  bool ReadThroughRing(absl::Span<const Extent> extents) {
    IoUring* const thread_ring = IoUring::OfThisThread();
    if (thread_ring == nullptr) return false;
    io_uring* const ring = thread_ring->get();
    // A registered file spares each read the reference counting. The registration ends with the
    // call, or an idle thread would keep a deleted file's space in use.
    const bool registered = extents.size() >= kMinReadsToRegister && thread_ring->Register(fd_);

    std::array<Request, kLanes> requests;
    std::array<int, kLanes> idle_lanes;
    std::iota(idle_lanes.rbegin(), idle_lanes.rend(), 0);
    int idle = kLanes;
    bool ok = true;
    for (uint64_t round = 0; !extents.empty() || idle < kLanes; ++round) {
      const bool refill = !extents.empty() && idle >= kLanesPerRefill;
      while (refill && !extents.empty() && idle > 0) {
        const int lane = idle_lanes[--idle];
        const Request& request = requests[lane] = TakeRequest(extents, lane);
        io_uring_sqe* const entry = io_uring_get_sqe(ring);
        const bool fixed = registered && request.fd == fd_;
        io_uring_prep_read(entry, fixed ? 0 : request.fd, request.to, request.size, request.offset);
        io_uring_sqe_set_flags(entry, fixed ? IOSQE_FIXED_FILE : 0);
        io_uring_sqe_set_data64(entry, round * kLanes + lane);
      }
      // Reads from the page cache finish during submission, so a read that finishes in a later
      // round has waited for the disk.
      int awaited = extents.empty() ? kLanes - idle : kLanesPerRefill - idle;
      if (refill && !source_.direct()) awaited = 0;
      if (const int result = io_uring_submit_and_wait(ring, awaited);
          result < 0 && result != -EINTR) {
        thread_ring->Abandon(kLanes - idle);
        return false;
      }
      for (io_uring_cqe* done = nullptr; io_uring_peek_cqe(ring, &done) == 0;
           io_uring_cqe_seen(ring, done)) {
        const uint64_t tag = io_uring_cqe_get_data64(done);
        const auto lane = static_cast<int>(tag % kLanes);
        ++reads_;
        waited_ += tag / kLanes != round;
        ok = Deliver(requests[lane], done->res) && ok;
        idle_lanes[idle++] = lane;
      }
      if (!ok) extents = {};
    }
    if (registered) thread_ring->Register(-1);
    return ok;
  }

  // Reads with pread. Only its duration tells that a read waited for the disk. The kernel is then
  // asked to start on the reads that follow.
  absl::Status ReadOneByOne(absl::Span<const Extent> extents) {
    constexpr int kReadsPerTiming = 4;
    constexpr std::chrono::microseconds kLongerThanCopying{25};
    absl::Span<const Extent> unannounced = extents;
    for (auto start = std::chrono::steady_clock::now(); !extents.empty();) {
      size_t bytes = 0;
      for (int i = 0; i < kReadsPerTiming && !extents.empty(); ++i, ++reads_) {
        const Request request = TakeRequest(extents, 0);
        LARDER_RETURN_IF_ERROR(ReadNow(request));
        bytes += request.size;
      }
      const auto end = std::chrono::steady_clock::now();
      const bool waited = end - start > kLongerThanCopying + std::chrono::nanoseconds(bytes);
      start = end;
      if (!waited || source_.direct()) continue;
      ++waited_;
      if (unannounced.size() > extents.size()) unannounced = extents;
      while (!unannounced.empty() && extents.size() - unannounced.size() < 4 * kLanes) {
        const Request request = TakeRequest(unannounced, 0);
        posix_fadvise(fd_, request.offset, request.size, POSIX_FADV_WILLNEED);
      }
      start = std::chrono::steady_clock::now();
    }
    return absl::OkStatus();
  }

 private:
  // Each submission costs a wake-up and a call on the disk, so lanes are refilled in groups.
  static constexpr int kLanesPerRefill = 32;
  static constexpr size_t kMinReadsToRegister = 32;
  // Reading over a gap of up to this many bytes is cheaper than another read.
  static constexpr int64_t kMaxGapInMemory = 1024;
  static constexpr int64_t kMaxGapOnDisk = 8192;
  // An extent this long is taken for part of a sequential copy, which needs read-ahead.
  static constexpr size_t kMinSequentialSize = size_t{128} << 10;

  // One read of the file, which covers `count` extents from `first` on. It goes straight to the
  // only extent's destination, or else to a lane's buffer.
  struct Request {
    const Extent* first;
    size_t count;
    int fd;
    int64_t offset;
    size_t size;
    std::byte* to;

    // Where the last extent ends. Direct I/O may ask for more, even beyond the file's end.
    int64_t needed_end() const { return EndOf(first[count - 1]); }
  };

  static int64_t EndOf(const Extent& extent) {
    return extent.offset + static_cast<int64_t>(extent.size);
  }

  // Removes from the front of `extents` those that one read can cover.
  Request TakeRequest(absl::Span<const Extent>& extents, int lane) const {
    const Extent& first = extents.front();
    int64_t end = EndOf(first);
    size_t count = 1;
    for (; count < extents.size(); ++count) {
      const Extent& next = extents[count];
      // One comparison for both bounds, because the order of unsorted extents is unpredictable.
      if (static_cast<uint64_t>(next.offset - end) > static_cast<uint64_t>(max_gap_)) break;
      if (std::cmp_greater(EndOf(next) - first.offset, kMaxLaneSpan)) break;
      end = EndOf(next);
    }
    extents.remove_prefix(count);
    if (count == 1 && !source_.direct()) {
      const int fd = first.size >= kMinSequentialSize ? source_.file().fd() : fd_;
      return {&first, 1, fd, first.offset, first.size, first.to};
    }
    CHECK_LE(first.size, kMaxLaneSpan);
    const int64_t start = first.offset - first.offset % source_.block_size();
    const auto size = static_cast<size_t>(RoundUp(end - start, source_.block_size()));
    return {&first, count, fd_, start, size, LaneBuffer(lane)};
  }

  // Completes a read that returned `result`. False if the read failed or was short.
  static bool Deliver(const Request& request, int64_t result) {
    if (result < request.needed_end() - request.offset) return false;
    if (request.to == request.first->to) return true;
    for (const Extent& extent : absl::MakeSpan(request.first, request.count))
      std::memcpy(extent.to, request.to + (extent.offset - request.offset), extent.size);
    return true;
  }

  absl::Status ReadNow(const Request& request) const {
    const std::string& path = source_.file().path();
    for (int64_t done = 0; !Deliver(request, done);) {
      // Direct I/O stops within a block only at the file's end.
      const int64_t result =
          done % source_.block_size() != 0
              ? 0
              : TEMP_FAILURE_RETRY(pread(request.fd, request.to + done, request.size - done,
                                         request.offset + done));
      if (result < 0) return FileErrorFromErrno(path, "read");
      if (result == 0) {
        return absl::DataLossError(
            absl::StrCat(path, ": the file ends before byte ", request.needed_end()));
      }
      done += result;
    }
    return absl::OkStatus();
  }

  Source& source_;
  const int fd_;
  const int64_t max_gap_;
  int64_t reads_ = 0;
  int64_t waited_ = 0;
};

absl::StatusOr<ExtentReader> ExtentReader::Create(std::shared_ptr<const File> file, bool direct_io,
                                                  bool use_io_uring) {
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<Source> source, Source::Of(std::move(file), direct_io));
  use_io_uring = use_io_uring && (direct_io || source->tries_page_cache());
  return ExtentReader(std::move(source), use_io_uring);
}

const File& ExtentReader::file() const { return source_->file(); }

bool ExtentReader::reads_wait() const { return source_->reads_wait(); }

size_t ExtentReader::max_extent_size() const {
  return source_->direct() ? kMaxLaneSpan : size_t{1} << 20;
}

absl::Status ExtentReader::Read(absl::Span<const Extent> extents) const {
  if (FileFaultInjected(FileOperation::kRead, file().path()))
    return FileErrorFromErrno(file().path(), "read");
  // A few reads are cheaper one by one if the page cache has them.
  const size_t min_for_ring = reads_wait() ? 2 : 8;
  Call call(*source_);
  if (use_io_uring_ && extents.size() >= min_for_ring && call.ReadThroughRing(extents))
    return absl::OkStatus();
  return call.ReadOneByOne(extents);
}

}  // namespace larder::ps
