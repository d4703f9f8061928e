// The suite of larder-bench that times scoring whole tables through the Python package.

#ifndef LARDER_TOOLS_BENCH_PYTHON_PREDICT_SUITE_H_
#define LARDER_TOOLS_BENCH_PYTHON_PREDICT_SUITE_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// `options.python` must be able to import `larder` and `pyarrow`. pandas and Polars are timed too
// if they are there.
absl::StatusOr<TextTable> PredictSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_PYTHON_PREDICT_SUITE_H_
