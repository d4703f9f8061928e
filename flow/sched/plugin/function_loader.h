// A loader made of C++ functions, which is reached through the C interface like any other.

#ifndef LARDER_FLOW_SCHED_PLUGIN_FUNCTION_LOADER_H_
#define LARDER_FLOW_SCHED_PLUGIN_FUNCTION_LOADER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/sched/plugin/loader_api.h"
#include "flow/sched/plugin/loaders.h"
#include "flow/sched/request.h"
#include "flow/signature.h"

namespace larder::sched {

// Destroyed, with what its functions hold, when the model is unloaded.
struct ModelFunctions {
  Signature signature;
  // Called for one request at a time.
  std::function<Response(absl::Span<const Tensor> inputs)> run;
  // Optional. Gets a request that has to wait, on another thread, while the one before runs.
  std::function<void(absl::Span<const Tensor> inputs)> prepare;
};

// Destroyed when the device is finalised, after its models.
struct DeviceFunctions {
  int physical_device = 0;
  std::function<absl::StatusOr<ModelFunctions>(const LarderLoadRequest& request)> load;
};

using InitializeDevice = std::function<absl::StatusOr<DeviceFunctions>(const std::string& name)>;

// The functions are called on any thread, by the rules of loader_api.h. Their errors reach the
// caller of the load or the request.
std::shared_ptr<Loader> MakeFunctionLoader(InitializeDevice initialize);

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_FUNCTION_LOADER_H_
