#ifndef LARDER_FLOW_MODEL_TRAIN_WEIGHTS_FLOATS_H_
#define LARDER_FLOW_MODEL_TRAIN_WEIGHTS_FLOATS_H_

#include "absl/status/status.h"
#include "device/device.h"
#include "device/tensor.h"

namespace larder::train {

// Rounds or widens each element. The views have one shape, and lie on `host`. Thread-safe.
absl::Status ConvertFloats(const Device& host, const TensorView& from, const TensorView& to);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_WEIGHTS_FLOATS_H_
