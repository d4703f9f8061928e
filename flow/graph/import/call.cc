#include "flow/graph/import/call.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/onnx/list_attribute.h"

namespace larder::graph {

std::optional<Value> RuleCall::optional_input(int index) const {
  if (index >= std::ssize(inputs_) || !inputs_[index].has_value()) return std::nullopt;
  const auto* tensor = std::get_if<Value>(&*inputs_[index]);
  return tensor == nullptr ? std::nullopt : std::optional(*tensor);
}

std::vector<Value> RuleCall::tensors() const {
  std::vector<Value> tensors;
  for (int i = 0; i < std::ssize(inputs_); ++i) {
    if (const std::optional<Value> tensor = optional_input(i)) tensors.push_back(*tensor);
  }
  return tensors;
}

bool RuleCall::Wants(int output) const {
  return output < output_count() && node_.outputs[output] != kAbsent;
}

void RuleCall::SetOutput(int index, Binding binding) {
  if (index < output_count()) outputs_[index] = std::move(binding);
}

std::vector<std::string> RuleCall::Texts(std::string_view name) {
  return DecodeStrings(Find<OtherAttribute>(name).value_or(OtherAttribute()));
}

std::vector<float> RuleCall::Floats(std::string_view name) {
  return DecodeFloats(Find<OtherAttribute>(name).value_or(OtherAttribute()));
}

absl::StatusOr<std::optional<Value>> RuleCall::TensorAttribute(std::string_view name) {
  const std::optional<WeightAttribute> weight = Find<WeightAttribute>(name);
  if (!weight.has_value()) return std::nullopt;
  LARDER_ASSIGN_OR_RETURN(const Value tensor, scope_.FindTensor(weight->value));
  return tensor;
}

absl::Status RuleCall::CheckAllAttributesRead() const {
  for (const auto& [name, value] : node_.attributes) {
    if (!read_.contains(name)) {
      return absl::UnimplementedError(absl::StrCat("attribute '", name, "' is not supported"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<int> RuleCall::Axis(int rank, int64_t absent) {
  return CheckedAxis(Int("axis", absent), rank);
}

bool RuleCall::HasList(int index, std::string_view name) const {
  return optional_input(index).has_value() || node_.attributes.contains(name);
}

absl::StatusOr<Dims> RuleCall::Sizes(int index, std::string_view name) {
  if (const auto list = Find<std::vector<int64_t>>(name)) return Dims(list->begin(), list->end());
  if (const auto number = Find<int64_t>(name)) return Dims{*number};
  const std::optional<Value> tensor = optional_input(index);
  if (!tensor.has_value())
    return absl::InvalidArgumentError(absl::StrCat("'", name, "' is missing"));
  if (tensor->element_count() == 0) return Dims{};
  if (std::optional<Dims> sizes = evaluator().Integers(*tensor)) return *std::move(sizes);
  return absl::UnimplementedError(absl::StrCat("'", name, "' is not known until run time"));
}

absl::StatusOr<std::vector<int64_t>> RuleCall::Constants(int index, std::string_view name) {
  LARDER_ASSIGN_OR_RETURN(const Dims sizes, Sizes(index, name));
  if (std::optional<std::vector<int64_t>> constants = ConstantsOf(sizes))
    return *std::move(constants);
  return absl::UnimplementedError(absl::StrCat("'", name, "' is not known until run time"));
}

absl::StatusOr<std::vector<int>> RuleCall::Axes(int index, int rank) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<int64_t> given, Constants(index, "axes"));
  std::vector<int> axes;
  for (const int64_t number : given) {
    LARDER_ASSIGN_OR_RETURN(const int axis, CheckedAxis(number, rank));
    if (std::ranges::count(axes, axis) > 0) {
      return absl::InvalidArgumentError(absl::StrCat("axis ", axis, " is named twice"));
    }
    axes.push_back(axis);
  }
  return axes;
}

absl::StatusOr<Dim> RuleCall::Size(int index, std::string_view name) {
  LARDER_ASSIGN_OR_RETURN(const Dims sizes, Sizes(index, name));
  if (sizes.size() == 1) return sizes.front();
  return absl::InvalidArgumentError(absl::StrCat("'", name, "' is not one number"));
}

absl::StatusOr<int> CheckedAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return absl::InvalidArgumentError(absl::StrCat("there is no axis ", axis, " among ", rank));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value RequireShape(Value x, const Dims& shape, std::string_view name) {
  const std::string complaint =
      absl::StrCat("the shape of ", name, " is ", ToString(x.shape()), ", not ", ToString(shape));
  if (x.shape().size() != shape.size()) x.builder().Fail(absl::InvalidArgumentError(complaint));
  for (size_t axis = 0; axis < std::min(shape.size(), x.shape().size()); ++axis) {
    x.builder().RequireEqual(x.shape()[axis], shape[axis], complaint);
  }
  return Reshape(x, shape);
}

}  // namespace larder::graph
