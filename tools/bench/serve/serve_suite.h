// The suites of larder-bench that measure the server over the network: its throughput and latency,
// its CPU time for a request, and how soon it serves an update. docs/reference/serving.md gives
// their methods.

#ifndef LARDER_TOOLS_BENCH_SERVE_SERVE_SUITE_H_
#define LARDER_TOOLS_BENCH_SERVE_SERVE_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Fails unless every request either gets its outputs or is refused because the queue is full.
absl::StatusOr<TextTable> ServeSuite(const BenchOptions& options);

// These fail if any request fails.
absl::StatusOr<TextTable> ServeCostSuite(const BenchOptions& options);
absl::StatusOr<TextTable> FreshnessSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SERVE_SERVE_SUITE_H_
