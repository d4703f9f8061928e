#include "tools/bench/harness/disk_rate.h"

#include <fcntl.h>
#include <liburing.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

constexpr int kDepth = 128;
constexpr int kSector = 512;
constexpr int kPage = 4096;

struct alignas(kPage) Buffers {
  std::array<std::array<char, kPage>, kDepth> lanes;
};

// Returns the number of completed reads, or -1 after any error.
int64_t ReadFor(double seconds, int fd, int block_size, int64_t blocks) {
  io_uring ring{};
  if (io_uring_queue_init(kDepth, &ring, 0) != 0) return -1;
  const auto buffers = std::make_unique<Buffers>();
  std::mt19937_64 random(std::random_device{}());
  const auto ask = [&](uint64_t lane) {
    io_uring_sqe* const request = io_uring_get_sqe(&ring);
    io_uring_prep_read(request, fd, buffers->lanes[lane].data(), block_size,
                       random() % blocks * block_size);
    io_uring_sqe_set_data64(request, lane);
  };
  for (int lane = 0; lane < kDepth; ++lane) ask(lane);
  const Stopwatch watch;
  int64_t reads = 0;
  bool ok = true;
  for (int in_flight = kDepth; in_flight > 0 && io_uring_submit_and_wait(&ring, 1) >= 0;) {
    const bool go_on = ok && watch.seconds() < seconds;
    for (io_uring_cqe* done = nullptr; io_uring_peek_cqe(&ring, &done) == 0;
         io_uring_cqe_seen(&ring, done)) {
      ok = ok && done->res == block_size;
      ++reads;
      go_on ? ask(io_uring_cqe_get_data64(done)) : void(--in_flight);
    }
  }
  io_uring_queue_exit(&ring);
  return ok && reads > 0 ? reads : -1;
}

}  // namespace

absl::StatusOr<double> RandomReadRate(const std::string& path, int threads, double seconds) {
  const absl::Status unfit =
      absl::FailedPreconditionError(path + ": cannot be read with direct I/O and io_uring");
  const FileDescriptor fd(open(path.c_str(), O_RDONLY | O_DIRECT | O_CLOEXEC));
  if (fd.get() < 0) return unfit;
  const int block_size =
      pread(fd.get(), std::make_unique<Buffers>().get(), kSector, kSector) == kSector ? kSector
                                                                                      : kPage;
  const int64_t blocks = lseek(fd.get(), 0, SEEK_END) / block_size;
  if (blocks <= 0) return unfit;
  std::vector<int64_t> reads(threads);
  const Stopwatch watch;
  {
    std::vector<std::jthread> readers;
    for (int64_t& count : reads)
      readers.emplace_back([&] { count = ReadFor(seconds, fd.get(), block_size, blocks); });
  }
  double rate = 0;
  for (const int64_t count : reads) {
    if (count < 0) return unfit;
    rate += static_cast<double>(count) / watch.seconds();
  }
  return rate;
}

absl::Status BringIntoPageCache(const std::string& path) {
  constexpr int64_t kChunkBytes = 1 << 20;
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  std::vector<char> buffer(kChunkBytes);
  for (int64_t at = 0; at < file.size(); at += kChunkBytes)
    LARDER_RETURN_IF_ERROR(file.ReadAt(at, std::min(kChunkBytes, file.size() - at), buffer.data()));
  return absl::OkStatus();
}

absl::StatusOr<double> PreadSeconds(const std::string& path, int64_t size) {
  constexpr int64_t kMostReads = 200'000;
  LARDER_RETURN_IF_ERROR(BringIntoPageCache(path));
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(path));
  const int64_t places = file.size() / size;
  if (places == 0) return absl::FailedPreconditionError(path + ": is shorter than one row");
  std::vector<char> buffer(size);
  std::mt19937_64 random(std::random_device{}());
  std::vector<int64_t> offsets(std::min(places, kMostReads));
  for (int64_t& offset : offsets) offset = static_cast<int64_t>(random() % places) * size;
  const Stopwatch watch;
  for (const int64_t offset : offsets) {
    if (pread(file.fd(), buffer.data(), size, offset) != size)
      return FileErrorFromErrno(path, "read");
  }
  return watch.seconds() / static_cast<double>(offsets.size());
}

}  // namespace larder
