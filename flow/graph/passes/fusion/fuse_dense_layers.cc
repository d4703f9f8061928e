#include <optional>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

struct Layer {
  Value x;
  Value weights;
  std::optional<Value> bias;
  bool relu = false;
};

Value AddLayer(const Layer& layer) {
  std::vector<Value> inputs = {layer.x, layer.weights};
  if (layer.bias.has_value()) inputs.push_back(*layer.bias);
  return layer.x.builder().Add(KernelOp{DenseSpec{layer.bias.has_value(), layer.relu}}, inputs,
                               DType::kFloat32, {layer.x.shape()[0], layer.weights.shape()[1]});
}

// Matches a dense layer that has no ReLU yet, and so can absorb further operations.
std::optional<Layer> MatchOpenLayer(Value x) {
  const auto* dense = x.node().As<DenseSpec>();
  if (dense == nullptr || dense->relu) return std::nullopt;
  return Layer{x.input(0), x.input(1), dense->has_bias ? std::optional(x.input(2)) : std::nullopt};
}

// The vector whose copies fill `x`, if it is constant and runs along the last axis.
std::optional<Value> MatchColumnConstants(Value x, const Dim& columns) {
  const Value narrow = x.node().Is<BroadcastOp>() ? x.input(0) : x;
  if (!narrow.node().constant) return std::nullopt;
  const bool per_column =
      x.rank() > 0 && narrow.shape().back() == columns && narrow.element_count() == columns;
  if (!per_column && narrow.element_count() != 1) return std::nullopt;
  return BroadcastTo(Flatten(narrow), {columns});
}

std::optional<Layer> Absorb(Layer layer, MapOp op, Value other) {
  if (op == MapOp::kRelu) {
    layer.relu = true;
    return layer;
  }
  if (op != MapOp::kAdd && op != MapOp::kMul) return std::nullopt;
  const std::optional<Value> columns = MatchColumnConstants(other, layer.weights.shape()[1]);
  if (!columns.has_value()) return std::nullopt;
  if (op == MapOp::kMul) layer.weights = layer.weights * *columns;
  if (layer.bias.has_value()) {
    layer.bias = Map(op, {*layer.bias, *columns});
  } else if (op == MapOp::kAdd) {
    layer.bias = columns;
  }
  return layer;
}

std::optional<Value> FuseIntoLayer(Rewriter& rewriter, const Node& node, const MapSpec& map) {
  if (map.steps.size() != 1) return std::nullopt;
  for (size_t side = 0; side < node.inputs.size(); ++side) {
    if (!rewriter.SoleSource(node.inputs[side]).has_value()) continue;
    std::optional<Layer> layer = MatchOpenLayer(WithoutReshape(rewriter.Copied(node.inputs[side])));
    if (!layer.has_value()) continue;
    layer = Absorb(*layer, map.steps[0].op,
                   rewriter.Copied(node.inputs[node.inputs.size() - 1 - side]));
    if (layer.has_value()) return Reshape(AddLayer(*layer), node.shape);
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Graph> FuseDenseLayers(const Graph& graph) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (node.constant || node.type != DType::kFloat32) return std::nullopt;
    if (const auto* map = node.As<MapSpec>()) return FuseIntoLayer(rewriter, node, *map);
    if (!node.Is<MatMulSpec>() || node.rank() != 2 || !graph.nodes[node.inputs[1]].constant) {
      return std::nullopt;
    }
    return AddLayer({rewriter.Copied(node.inputs[0]), rewriter.Copied(node.inputs[1])});
  });
}

}  // namespace larder::graph
