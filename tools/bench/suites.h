// The options of larder-bench, and the suites that need no server or store. Each suite returns a
// table of results, and docs/performance.md gives its method.

#ifndef LARDER_TOOLS_BENCH_SUITES_H_
#define LARDER_TOOLS_BENCH_SUITES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/io/formats/text_table.h"

namespace larder {

struct BenchOptions {
  int threads = 1;
  int64_t rows = 1;  // The rows in each table.
  std::vector<int64_t> batch_sizes;
  double seconds = 0;    // The time for each comparison.
  std::string work_dir;  // As for WorkFolder::Create.
  std::string ratings;   // MovieLens's ratings.csv, or empty.
  std::string plot;      // An SVG file to write, or empty.
  std::string python;    // A Python interpreter that has PyTorch, or empty.
  std::string models;    // A folder that holds NAME/model.onnx.
  std::string sample;    // The path of each model's sample inputs, within its folder.
};

// A suite fails if it cannot set up what it claims to time, so that it never reports a misleading
// figure.
absl::StatusOr<TextTable> InferenceSuite(const BenchOptions& options);
absl::StatusOr<TextTable> ModelsSuite(const BenchOptions& options);
absl::StatusOr<TextTable> LoadSuite(const BenchOptions& options);
absl::StatusOr<TextTable> FunctionCacheSuite(const BenchOptions& options);
absl::StatusOr<TextTable> HitRateSuite(const BenchOptions& options);
absl::StatusOr<TextTable> CacheSizeSuite(const BenchOptions& options);
absl::StatusOr<TextTable> DirectIoSuite(const BenchOptions& options);
absl::StatusOr<TextTable> PrefetchSuite(const BenchOptions& options);
absl::StatusOr<TextTable> SchedulerSuite(const BenchOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_SUITES_H_
