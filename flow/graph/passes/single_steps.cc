#include "flow/graph/passes/single_steps.h"

#include "flow/graph/layout_ops.h"
#include "flow/graph/lowering/window.h"

namespace larder::graph {

std::optional<MapOp> SingleStepOf(const Node& node) {
  const auto* map = node.As<MapSpec>();
  if (map == nullptr || map->steps.size() != 1) return std::nullopt;
  const MapStep& step = map->steps[0];
  bool in_order = OperandCountOf(step.op) == std::ssize(node.inputs);
  for (int i = 0; i < OperandCountOf(step.op); ++i) in_order &= step.operands[i] == i;
  return in_order ? std::optional(step.op) : std::nullopt;
}

std::optional<float> LiteralOf(Value x) {
  while (x.node().IsView()) x = x.input(0);
  if (x.type() != DType::kFloat32 || SingleStepOf(x.node()) != MapOp::kConstant)
    return std::nullopt;
  return static_cast<float>(x.node().As<MapSpec>()->steps[0].real);
}

std::optional<Value> MatchLine(Value x, const Dim& length) {
  const auto [base, layout] = WindowOf(x);
  const Dim rows = FloorDivide(x.element_count(), length);
  if (!base.node().constant || !layout.offset().constant().has_value() || x.element_count() == 0 ||
      rows * length != x.element_count())
    return std::nullopt;
  const std::optional<Layout> lines = layout.Reshaped({rows, length});
  if (!lines.has_value() || lines->strides()[0] != 0) return std::nullopt;
  const Dim& step = lines->strides()[1];
  if (step != 0 && step != 1) return std::nullopt;
  return BroadcastTo(Slice(Flatten(base), 0, layout.offset(), step == 0 ? 1 : length), {length});
}

}  // namespace larder::graph
