// The suite of larder-bench that compares the speed and memory of scoring CSV, JSON Lines and .npy
// files. docs/reference/formats.md gives its method.

#ifndef LARDER_TOOLS_BENCH_FILES_FILES_SUITE_H_
#define LARDER_TOOLS_BENCH_FILES_FILES_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/suites.h"

namespace larder {

// Needs larder-run beside this binary. Fails unless every format gives the same scores.
absl::StatusOr<TextTable> FilesSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_FILES_FILES_SUITE_H_
