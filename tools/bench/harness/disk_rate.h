// What a disk can do, with nothing of Larder's in the way.

#ifndef LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_
#define LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_

#include <string>

#include "absl/status/statusor.h"

namespace larder {

// Random reads a second of a file, past the page cache, with 128 in flight on each thread. Each is
// of the smallest block that the file system takes. FailedPrecondition without direct I/O or
// io_uring.
absl::StatusOr<double> RandomReadRate(const std::string& path, int threads, double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_
