// The suites that time scoring through the Python package. `options.python` must be able to import
// `larder`.

#ifndef LARDER_TOOLS_BENCH_PYTHON_PYTHON_SUITES_H_
#define LARDER_TOOLS_BENCH_PYTHON_PYTHON_SUITES_H_

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"
#include "tools/bench/options.h"

namespace larder {

// Also needs `onnxruntime`.
absl::StatusOr<TextTable> PythonRunSuite(const BenchOptions& options);

// Also needs `pyarrow`, and times pandas and Polars if they are there.
absl::StatusOr<TextTable> PredictSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_PYTHON_PYTHON_SUITES_H_
