// Lists the models that the suites in this folder time, with their batch sizes and their requests.

#ifndef LARDER_TOOLS_BENCH_INFERENCE_TIMED_MODELS_H_
#define LARDER_TOOLS_BENCH_INFERENCE_TIMED_MODELS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/signature.h"
#include "tools/bench/options.h"
#include "tools/bench/workloads/requests.h"

namespace larder {

struct TimedModel {
  std::vector<int64_t> BatchSizes(const Signature& signature, const BenchOptions& options) const;

  Workload workload;
  bool is_dlrm_with_bags = false;
  // Each source that it returns starts at the same request.
  std::function<absl::StatusOr<RequestSource>(const Signature&)> open_requests;
};

// Visits the chosen DLRMs, and then the exported models. An error is prefixed with the model's
// name.
absl::Status ForEachTimedModel(const BenchOptions& options,
                               absl::FunctionRef<absl::Status(const TimedModel&)> visit);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_INFERENCE_TIMED_MODELS_H_
