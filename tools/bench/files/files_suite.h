// The suites of larder-bench that score whole files. Both need larder-run beside this binary.

#ifndef LARDER_TOOLS_BENCH_FILES_FILES_SUITE_H_
#define LARDER_TOOLS_BENCH_FILES_FILES_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Compares the speed and memory of scoring CSV, JSON Lines and .npy files, as
// docs/reference/formats.md describes. Fails unless every format gives the same scores.
absl::StatusOr<TextTable> FilesSuite(const BenchOptions& options);

// Times larder-run from start to exit against a script over ONNX Runtime, in `options.python`.
// Fails unless their scores agree.
absl::StatusOr<TextTable> WholeJobSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_FILES_FILES_SUITE_H_
