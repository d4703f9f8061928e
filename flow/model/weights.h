// Finds and replaces a model's weights by name, checking their types and shapes.

#ifndef LARDER_FLOW_MODEL_WEIGHTS_H_
#define LARDER_FLOW_MODEL_WEIGHTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder {

// NotFound if the model has no weight of this name; InvalidArgument if its type or shape differs.
absl::StatusOr<const graph::Weight*> FindWeight(const graph::OnnxModel& model,
                                                std::string_view name, DType type,
                                                absl::Span<const int64_t> shape);

// Copies the tensors over the model's weights of the same names. Fails as FindWeight does.
absl::Status ReplaceWeights(const std::map<std::string, Tensor>& tensors, graph::OnnxModel& model);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_WEIGHTS_H_
