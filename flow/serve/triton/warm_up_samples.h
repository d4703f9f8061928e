// The requests that `model_warmup` in a config.pbtxt describes.

#ifndef LARDER_FLOW_SERVE_TRITON_WARM_UP_SAMPLES_H_
#define LARDER_FLOW_SERVE_TRITON_WARM_UP_SAMPLES_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "device/tensor.h"
#include "flow/serve/triton/config.h"
#include "flow/serve/triton/tensor_mapping.h"

namespace larder::serve {

// Calls `score` with the model's inputs for each sample, as often as the sample asks. Stops at the
// first error from `score` or from reading a sample, and names the sample in it. An unknown id is
// no error in a sample with made-up data, since a keyed table need not have the id 0. Thread-safe.
absl::Status ScoreWarmUpSamples(const TritonConfig& config, const TensorMapping& tensors,
                                absl::FunctionRef<absl::Status(std::vector<Tensor>)> score);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_TRITON_WARM_UP_SAMPLES_H_
