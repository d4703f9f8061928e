// The suites of larder-bench that compare cached tables with resident tables. Each returns a table
// of results, and fails if it cannot set up what it claims to time. docs/performance.md gives the
// methods.

#ifndef LARDER_TOOLS_BENCH_CACHED_CACHED_SUITES_H_
#define LARDER_TOOLS_BENCH_CACHED_CACHED_SUITES_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// These time every workload. MissesSuite needs larder-run beside this binary.
absl::StatusOr<TextTable> HitsSuite(const BenchOptions& options);
absl::StatusOr<TextTable> MissesSuite(const BenchOptions& options);

// Needs larder-run beside this binary. Writes a generation to `options.valkey`, in a namespace of
// its own, and drops it afterwards.
absl::StatusOr<TextTable> MissSourcesSuite(const BenchOptions& options);

absl::StatusOr<TextTable> CallersSuite(const BenchOptions& options);
absl::StatusOr<TextTable> CacheSizeSuite(const BenchOptions& options);
absl::StatusOr<TextTable> DirectIoSuite(const BenchOptions& options);
absl::StatusOr<TextTable> PrefetchSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_CACHED_CACHED_SUITES_H_
