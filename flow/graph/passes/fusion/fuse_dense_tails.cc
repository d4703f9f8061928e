#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "device/tensor.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Integers may be ids or offsets, which lowering traces to their input rows through maps but not
// through tails.
bool CanBeTail(const MapSpec& map) {
  const auto suits = [](DType type) { return type == DType::kFloat32 || type == DType::kBool; };
  return !map.steps.empty() && map.steps.back().type == DType::kFloat32 &&
         std::ranges::all_of(map.input_types, suits) &&
         std::ranges::all_of(map.steps, suits, &MapStep::type);
}

// Renumbers the map's registers so that `input` and the first input change places.
MapSpec WithFirstInput(MapSpec map, int input) {
  std::swap(map.input_types[0], map.input_types[input]);
  for (MapStep& step : map.steps) {
    for (int& operand : absl::MakeSpan(step.operands).first(OperandCountOf(step.op))) {
      if (operand == 0 || operand == input) operand = input - operand;
    }
  }
  return map;
}

// A view of a map's input whose last axis is the layer's columns. Empty if that may need a copy.
std::optional<Value> AsTailOperand(Value operand, const Dims& layer_shape) {
  if (operand.rank() > 0 && operand.shape().back() == layer_shape[1]) {
    return operand.rank() > 1 ? operand : Unsqueeze(operand, 0);
  }
  if (layer_shape[1] == 1 && operand.rank() > 0 && operand.rank() < kMaxRank) {
    return Unsqueeze(operand, operand.rank());
  }
  const Value narrow = operand.node().Is<BroadcastOp>() ? operand.input(0) : operand;
  if (narrow.element_count() == 1) return BroadcastTo(Reshape(narrow, {}), layer_shape);
  return std::nullopt;
}

// Makes the map `node` the tail of the layer that gives its input number `input`.
std::optional<Value> FuseTail(Rewriter& rewriter, const Node& node, int input,
                              const Target& target) {
  if (!rewriter.SoleSource(node.inputs[input]).has_value()) return std::nullopt;
  const Value layer = WithoutReshape(rewriter.Copied(node.inputs[input]));
  const auto* open = layer.node().As<DenseSpec>();
  if (open == nullptr || open->has_tail() || layer.shape()[1] == 0) return std::nullopt;
  DenseSpec spec = *open;
  spec.tail = WithFirstInput(*node.As<MapSpec>(), input);
  if (!target.Runs(spec)) return std::nullopt;

  std::vector<NodeId> map_inputs = node.inputs;
  std::swap(map_inputs[0], map_inputs[input]);
  std::vector<Value> inputs = {layer.input(0)};
  for (const NodeId id : absl::MakeConstSpan(map_inputs).subspan(1)) {
    const std::optional<Value> operand = AsTailOperand(rewriter.Copied(id), layer.shape());
    if (!operand.has_value()) return std::nullopt;
    inputs.push_back(*operand);
    if (operand->shape() != inputs[1].shape()) return std::nullopt;
  }
  for (int i = 1; i < std::ssize(layer.node().inputs); ++i) inputs.push_back(layer.input(i));
  rewriter.builder().set_origin(layer.node().origin);
  return Reshape(
      rewriter.builder().Add(KernelOp{std::move(spec)}, inputs, layer.type(), layer.shape()),
      node.shape);
}

}  // namespace

absl::StatusOr<Graph> FuseDenseTails(const Graph& graph, const Target& target) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    const auto* map = node.As<MapSpec>();
    if (map == nullptr || !CanBeTail(*map)) return std::nullopt;
    for (int input = 0; input < std::ssize(node.inputs); ++input) {
      if (std::optional<Value> fused = FuseTail(rewriter, node, input, target)) return fused;
    }
    return std::nullopt;
  });
}

}  // namespace larder::graph
