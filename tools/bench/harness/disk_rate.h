// Measures what bare random reads of a file cost, from the disk and from the page cache. These are
// the floors under the time that Larder spends on its misses.

#ifndef LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_
#define LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// Returns the random reads a second from the file at `path`, bypassing the page cache, with 128
// reads in flight on each thread. Each read is of the smallest block that the file system allows.
// FailedPrecondition if direct I/O or io_uring is unavailable.
absl::StatusOr<double> RandomReadRate(const std::string& path, int threads, double seconds);

// Reads the whole file once.
absl::Status BringIntoPageCache(const std::string& path);

// Returns the mean seconds that one thread takes for a `pread` of `size` bytes from a random place
// in the file, once the file is in the page cache.
absl::StatusOr<double> PreadSeconds(const std::string& path, int64_t size);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_
