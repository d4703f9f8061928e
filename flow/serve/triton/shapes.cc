#include "flow/serve/triton/shapes.h"

#include <algorithm>
#include <string>
#include <utility>

#include "flow/sched/plugin/function_loader.h"
#include "flow/tensors.h"

namespace larder::serve {

Shape ShapeOf(const TensorSpec& spec) {
  Shape shape;
  for (const AxisSpec& axis : spec.axes) shape.push_back(axis.size.value_or(kVaries));
  return shape;
}

void SetShape(const Shape& shape, TensorSpec& spec) {
  spec.any_rank = false;
  spec.axes.clear();
  for (const int64_t size : shape)
    spec.axes.push_back(size == kVaries ? AxisSpec{.name = "-1"} : AxisSpec{.size = size});
}

bool CanBeEqual(const Shape& a, const Shape& b) {
  return std::ranges::equal(
      a, b, [](int64_t x, int64_t y) { return x == y || x == kVaries || y == kVaries; });
}

std::vector<int64_t> FixedRuns(const Shape& shape) {
  std::vector<int64_t> runs = {1};
  for (const int64_t size : shape) {
    if (size == kVaries) {
      runs.push_back(1);
    } else if (size < 0 || __builtin_mul_overflow(runs.back(), size, &runs.back())) {
      return {};
    }
  }
  return shape.size() <= kMaxRank ? runs : std::vector<int64_t>();
}

Tensor Reshape(Tensor tensor, const Shape& from, Shape to) {
  auto* next = to.begin();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != kVaries) continue;
    next = std::find(next, to.end(), kVaries);
    *next++ = tensor.shape()[axis];
  }
  return Reshaped(std::move(tensor), std::move(to));
}

sched::StageSpec ReshapingStage(const TensorSpec& spec, const Shape& from, const Shape& to) {
  const TensorSpec plain = {.name = spec.name, .type = spec.type, .holds_keys = spec.holds_keys};
  sched::ModelFunctions model = {.signature = {.inputs = {plain}, .outputs = {plain}},
                                 .run = [from, to](absl::Span<const Tensor> inputs) {
                                   return sched::Outputs{{Reshape(inputs.front(), from, to)}};
                                 }};
  SetShape(from, model.signature.inputs.front());
  SetShape(to, model.signature.outputs.front());
  const sched::DeviceFunctions device = {
      .load = [model](const LarderLoadRequest&) { return model; }};
  return {.model = "reshape",
          .loader = "reshape",
          .own_loader = sched::MakeFunctionLoader([device](const std::string&) { return device; })};
}

}  // namespace larder::serve
