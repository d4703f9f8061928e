// The suite of larder-bench that imports and updates a keyed table. docs/reference/ctl.md gives its
// method.

#ifndef LARDER_TOOLS_BENCH_STORE_STORE_SUITE_H_
#define LARDER_TOOLS_BENCH_STORE_STORE_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/suites.h"

namespace larder {

// Its one table has 100 times the options' rows. Runs the larder-ctl beside this binary, and fails
// if a request does, or if the server does not come to answer from the update.
absl::StatusOr<TextTable> StoreSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_STORE_STORE_SUITE_H_
