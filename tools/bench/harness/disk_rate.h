// Measures a disk's raw rate of random reads, as the upper bound for Larder's reads with direct
// I/O.

#ifndef LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_
#define LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_

#include <string>

#include "absl/status/statusor.h"

namespace larder {

// Returns the random reads a second from the file at `path`, bypassing the page cache, with 128
// reads in flight on each thread. Each read is of the smallest block that the file system allows.
// FailedPrecondition if direct I/O or io_uring is unavailable.
absl::StatusOr<double> RandomReadRate(const std::string& path, int threads, double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_DISK_RATE_H_
