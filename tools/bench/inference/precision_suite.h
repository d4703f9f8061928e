// The suite of larder-bench that times quantised rows and low-precision layers against float32, and
// against OpenVINO's bfloat16. docs/performance.md gives the method.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_PRECISION_SUITE_H_
#define LARDER_TOOLS_BENCH_INFERENCE_PRECISION_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Fails if Larder cannot score a model in float32. A cell is empty if the model has no table to
// quantise, or if the processor lacks the precision.
absl::StatusOr<TextTable> PrecisionSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_PRECISION_SUITE_H_
