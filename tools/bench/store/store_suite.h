// The suite of larder-bench that imports and updates a keyed table. docs/reference/ctl.md gives its
// method.

#ifndef LARDER_TOOLS_BENCH_STORE_STORE_SUITE_H_
#define LARDER_TOOLS_BENCH_STORE_STORE_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// The table has 100 times `options.rows` rows. Runs the larder-ctl beside this binary. Fails if a
// request fails, or if the server never serves the update.
absl::StatusOr<TextTable> StoreSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_STORE_STORE_SUITE_H_
