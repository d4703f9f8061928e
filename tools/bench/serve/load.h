// Generates load on a server from many threads, each with one request in flight, and records the
// latencies.

#ifndef LARDER_TOOLS_BENCH_SERVE_LOAD_H_
#define LARDER_TOOLS_BENCH_SERVE_LOAD_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace larder {

// Sends the request with the given number, and waits for its answer. ResourceExhausted means that
// the server refused the request.
using Caller = std::function<absl::Status(int64_t request)>;

struct LoadResult {
  // Each request's latency, in seconds.
  std::vector<double> answered;
  std::vector<double> refused;
  double seconds = 0;
};

// Each caller sends its next request as soon as it has an answer. This function and RunOpenLoop
// fail with the first error that is not a refusal.
absl::StatusOr<LoadResult> RunClosedLoop(absl::Span<const Caller> callers, double seconds);

// Requests are due at seeded random times, `rate` a second on average, whether or not earlier
// requests have been answered. Latency counts from the due time, so it includes any wait for a free
// caller.
absl::StatusOr<LoadResult> RunOpenLoop(absl::Span<const Caller> callers, double seconds,
                                       double rate);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SERVE_LOAD_H_
