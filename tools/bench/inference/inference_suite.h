// The suite of larder-bench that times one call on one batch, with resident tables, beside other
// runtimes. It times Larder's C++ library, its Python package and its server. docs/performance.md
// gives the method.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_INFERENCE_SUITE_H_
#define LARDER_TOOLS_BENCH_INFERENCE_INFERENCE_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Fails if Larder's C++ library cannot score a model. The failure of any other contestant, or a
// difference between the answers, is noted in the table.
absl::StatusOr<TextTable> InferenceSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_INFERENCE_SUITE_H_
