// The parts of larder-device-check. Each opens the device that `runtime` names.

#ifndef LARDER_TOOLS_DEVICE_CHECK_CHECKS_H_
#define LARDER_TOOLS_DEVICE_CHECK_CHECKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flow/model/runtime.h"

namespace larder {

struct CheckOptions {
  // Its backends include the CPU's.
  RuntimeOptions runtime;
  // GoogleTest's filter for the contract suites.
  std::string tests;
  // A folder of models, or empty for generated ones.
  std::string models;
  // Of the benchmark's table. The other parts' tables are in proportion.
  int64_t rows = 0;
  // For each figure.
  double seconds = 0;
  // Of the timed models. Not empty.
  std::vector<int64_t> batch_sizes;
};

// Each prints its results, and fails if any is wrong. A group's devices run the suites and the
// benchmark one by one. Call CheckContract at most once.
absl::Status CheckContract(const CheckOptions& options);
absl::Status CheckModels(const CheckOptions& options);
absl::Status CheckTables(const CheckOptions& options);
absl::Status Benchmark(const CheckOptions& options);
absl::Status TimeInference(const CheckOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_DEVICE_CHECK_CHECKS_H_
