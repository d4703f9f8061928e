// The parts of larder-device-check, which verifies and times Larder on an accelerator. Each part
// opens the device that CheckOptions::runtime names.

#ifndef LARDER_TOOLS_DEVICE_CHECK_CHECKS_H_
#define LARDER_TOOLS_DEVICE_CHECK_CHECKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "flow/model/runtime.h"

namespace larder {

struct CheckOptions {
  // `runtime.backends` includes the CPU's backend.
  RuntimeOptions runtime;
  // GoogleTest's filter for the contract suites.
  std::string tests;
  // A folder of models, or empty for generated ones.
  std::string models;
  // The rows of the benchmark's table. The other parts size their tables in proportion.
  int64_t rows = 0;
  // How long each figure is timed.
  double seconds = 0;
  // The batch sizes at which models are timed. Not empty.
  std::vector<int64_t> batch_sizes;
};

// Each function prints its results, and fails if any result is wrong. The devices of a group run
// the contract suites and the benchmark one at a time. Call CheckContract at most once.
absl::Status CheckContract(const CheckOptions& options);
absl::Status CheckModels(const CheckOptions& options);
absl::Status CheckTables(const CheckOptions& options);
absl::Status Benchmark(const CheckOptions& options);
absl::Status TimeInference(const CheckOptions& options);

}  // namespace larder

#endif  // LARDER_TOOLS_DEVICE_CHECK_CHECKS_H_
