// Builds a loader from C++ functions, so that a program can put its own models in a pipeline
// without writing a plug-in. The scheduler calls this loader through the C interface, like any
// other.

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

// One loaded model. The struct, and whatever its functions capture, is destroyed when the model is
// unloaded.
struct ModelFunctions {
  Signature signature;
  // Called for one request at a time.
  std::function<Response(absl::Span<const Tensor> inputs)> run;
  // Optional. Called with a request that has to wait, on another thread, while the previous request
  // runs.
  std::function<void(absl::Span<const Tensor> inputs)> prepare;
  // Takes the place of `run`, for a model that can end a run early. `is_abandoned` returns true
  // once nobody waits for the answer.
  std::function<Response(absl::Span<const Tensor> inputs, std::function<bool()> is_abandoned)>
      run_until_abandoned;
};

// One initialised device. The struct is destroyed when the device is finalised, after the device's
// models.
struct DeviceFunctions {
  int physical_device = 0;
  std::function<absl::StatusOr<ModelFunctions>(const LarderLoadRequest& request)> load;
};

using InitializeDevice = std::function<absl::StatusOr<DeviceFunctions>(const std::string& name)>;

// The loader owns `initialize`. All the functions may be called on any thread, by the rules of
// loader_api.h. Their errors are returned to whoever asked for the load or sent the request.
std::shared_ptr<Loader> MakeFunctionLoader(InitializeDevice initialize);

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_PLUGIN_FUNCTION_LOADER_H_
