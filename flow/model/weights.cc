#include "flow/model/weights.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder {

absl::StatusOr<const graph::Weight*> FindWeight(const graph::OnnxModel& model,
                                                std::string_view name, DType type,
                                                absl::Span<const int64_t> shape) {
  const auto found = model.weights.find(name);
  if (found == model.weights.end()) {
    return absl::NotFoundError(absl::StrCat("the model uses no weight named '", name, "'"));
  }
  const graph::Weight& weight = found->second;
  if (weight.type != type || weight.shape != shape) {
    return absl::InvalidArgumentError(
        absl::StrCat("weight '", name, "' is ", NameOf(weight.type), ShapeToString(weight.shape),
                     " in the model, not ", NameOf(type), ShapeToString(shape)));
  }
  return &weight;
}

absl::Status ReplaceWeights(const std::map<std::string, Tensor>& tensors, graph::OnnxModel& model) {
  for (const auto& [name, tensor] : tensors) {
    LARDER_RETURN_IF_ERROR(FindWeight(model, name, tensor.type(), tensor.shape()).status());
    const std::string_view bytes(tensor.bytes());
    model.weights[name] = {.type = tensor.type(),
                           .shape = tensor.shape(),
                           .size = bytes.size(),
                           .bytes = std::make_shared<const std::string>(bytes)};
  }
  return absl::OkStatus();
}

}  // namespace larder
