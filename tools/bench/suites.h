// The suites of larder-bench. docs/performance.md gives each one's method.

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
  int64_t rows = 1;  // In each table.
  std::vector<int64_t> batch_sizes;
  double seconds = 0;    // For each comparison.
  std::string work_dir;  // As for WorkFolder::Create.
  std::string ratings;   // MovieLens's ratings.csv, or empty.
  std::string plot;      // An SVG file to write, or empty.
  std::string python;    // One that has PyTorch, or empty.
  std::string models;    // A folder that holds NAME/model.onnx.
  std::string sample;    // Each model's inputs, from its own folder.
};

// Each fails rather than time something other than it claims to.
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
