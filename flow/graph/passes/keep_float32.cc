#include <algorithm>
#include <optional>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

bool IsNominalCast(const Node& node) {
  const auto* kernel = node.As<KernelOp>();
  return kernel != nullptr && kernel->is_nominal_cast;
}

bool IsWideningCast(const Node& node) {
  const auto* map = node.As<MapSpec>();
  return map != nullptr && map->steps.size() == 1 && map->steps[0].op == MapOp::kCast &&
         (node.type == DType::kFloat32 || node.type == DType::kFloat64);
}

// The float32 form of an operation that only moves elements. Empty for any other operation.
std::optional<Op> InFloat32(const Node& node) {
  if (node.IsView() || node.Is<ConcatOp>()) return node.op;
  if (const auto* gather = node.As<GatherSpec>())
    return KernelOp{GatherSpec{DType::kFloat32, gather->axis}};
  if (const auto* scatter = node.As<ScatterSpec>())
    return KernelOp{ScatterSpec{scatter->op, DType::kFloat32}};
  return std::nullopt;
}

}  // namespace

// Each narrow value that comes from float32 gets a twin that was never rounded, and a cast back to
// float32 takes the twin. The narrow nodes are then dead, unless an output needs them.
absl::StatusOr<Graph> KeepFloat32(Graph graph) {
  if (std::ranges::none_of(graph.nodes, IsNominalCast)) return graph;
  std::vector<std::optional<Value>> twins(graph.nodes.size());
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (IsNominalCast(node)) twins[id] = rewriter.Copied(node.inputs[0]);
    const auto has_twin = [&](NodeId input) { return twins[input].has_value(); };
    if (std::ranges::none_of(node.inputs, has_twin)) return std::nullopt;
    if (IsWideningCast(node)) return Cast(*twins[node.inputs[0]], node.type);
    const std::optional<Op> op = InFloat32(node);
    if (!op.has_value()) return std::nullopt;
    std::vector<Value> inputs;
    for (const NodeId input : node.inputs) {
      const Value copy = twins[input].value_or(rewriter.Copied(input));
      inputs.push_back(copy.type() == node.type ? Cast(copy, DType::kFloat32) : copy);
    }
    twins[id] = node.Is<ReshapeOp>()
                    ? Reshape(inputs[0], node.shape)
                    : rewriter.builder().Add(*op, inputs, DType::kFloat32, node.shape);
    return std::nullopt;
  });
}

}  // namespace larder::graph
