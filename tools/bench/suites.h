// The suites of larder-bench that time one part of Larder in this process. Each suite returns a
// table of results, and docs/performance.md gives its method.

#ifndef LARDER_TOOLS_BENCH_SUITES_H_
#define LARDER_TOOLS_BENCH_SUITES_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// A suite fails if it cannot set up what it claims to time, so that it never reports a misleading
// figure.
absl::StatusOr<TextTable> LoadSuite(const BenchOptions& options);
absl::StatusOr<TextTable> FunctionCacheSuite(const BenchOptions& options);
absl::StatusOr<TextTable> HitRateSuite(const BenchOptions& options);
absl::StatusOr<TextTable> SchedulerSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SUITES_H_
