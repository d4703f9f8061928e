#ifndef LARDER_FLOW_MODEL_TRAIN_FLOATS_H_
#define LARDER_FLOW_MODEL_TRAIN_FLOATS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "device/device.h"
#include "device/tensor.h"

namespace larder::train {

// Rounds or widens each element. The views have one shape, and lie on `host`. Thread-safe.
absl::Status ConvertFloats(const Device& host, const TensorView& from, const TensorView& to);

// Of float32 numbers, at any alignment.
bool AllFinite(const void* floats, size_t byte_size);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_FLOATS_H_
