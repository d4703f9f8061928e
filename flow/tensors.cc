#include "flow/tensors.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"

namespace larder {

absl::Status CheckInputs(const Signature& signature, absl::Span<const Tensor> inputs) {
  if (inputs.size() != signature.inputs.size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("needs ", signature.inputs.size(), " inputs, not ", inputs.size()));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorSpec& spec = signature.inputs[i];
    const Tensor& input = inputs[i];
    if (input.type() == spec.type && spec.Admits(input.shape())) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("input '", spec.name, "' must be ", spec.TypeString(), ", not ",
                     NameOf(input.type()), ShapeToString(input.shape())));
  }
  return absl::OkStatus();
}

Tensor WithSignedKeys(const TensorSpec& input, Tensor tensor) {
  if (!input.holds_keys || tensor.type() != DType::kUint64) return tensor;
  const auto owner = std::make_shared<Tensor>(std::move(tensor));
  return Tensor::Borrow(DType::kInt64, owner->shape(), owner->data(), owner);
}

void CopyElements(const Tensor& from, void* to) {
  if (from.type() == DType::kString) {
    std::copy_n(static_cast<const std::string*>(from.data()), from.element_count(),
                static_cast<std::string*>(to));
  } else {
    std::copy_n(static_cast<const std::byte*>(from.data()), from.byte_size(),
                static_cast<std::byte*>(to));
  }
}

}  // namespace larder
