// The settings that all of larder-bench's suites share, as a plain value. docs/performance.md
// describes the flags that they come from.

#ifndef LARDER_TOOLS_BENCH_OPTIONS_H_
#define LARDER_TOOLS_BENCH_OPTIONS_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace larder {

struct BenchOptions {
  int64_t largest_batch_size() const { return std::ranges::max(batch_sizes); }

  // Whether to run the case that has this name: a model, a store or an optimizer.
  bool Chooses(std::string_view name) const {
    return cases.empty() || std::ranges::find(cases, name) != cases.end();
  }

  int threads = 1;
  int64_t rows = 1;                      // The rows in each table.
  std::vector<int64_t> batch_sizes;      // Not empty.
  double seconds = 0;                    // The time for each comparison.
  int64_t batches = 1;                   // The length of a whole training or scoring job.
  std::vector<std::string> cases;        // Empty chooses all.
  std::string work_dir;                  // As for WorkFolder::Create.
  std::string keep_dir;                  // Where generated models and requests stay, or empty.
  std::string ratings;                   // MovieLens's ratings.csv, or empty.
  std::string plot;                      // An SVG file to write, or empty.
  std::string python;                    // A Python with the other runtimes, or empty.
  std::string valkey;                    // The URI of a Valkey server, or empty.
  std::vector<std::string> dlrms;        // The generated models to time.
  std::vector<std::string> models;       // Folders that hold NAME/model.onnx.
  std::vector<std::string> contestants;  // Those beside Larder's library. Empty chooses all.
  bool avx512 = true;                    // False if AVX-512 has been turned off.
};

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_OPTIONS_H_
