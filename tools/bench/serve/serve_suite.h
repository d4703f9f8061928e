// The suites of larder-bench that go over the network. docs/reference/serving.md gives their
// methods.

#ifndef LARDER_TOOLS_BENCH_SERVE_SERVE_SUITE_H_
#define LARDER_TOOLS_BENCH_SERVE_SERVE_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/suites.h"

namespace larder {

// Fails if any request ends otherwise than with its outputs or a refusal for a full queue.
absl::StatusOr<TextTable> ServeSuite(const BenchOptions& options);

// Fails if any request does.
absl::StatusOr<TextTable> FreshnessSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SERVE_SERVE_SUITE_H_
