#include "flow/graph/passes/rewriter.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/status.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/passes.h"

namespace larder::graph {

absl::StatusOr<Graph> Rewriter::Apply(const Graph& graph, Rule rule, Order order) {
  Rewriter rewriter(graph);
  Graph& result = rewriter.builder_.graph();
  result.requirements = graph.requirements;
  std::vector<NodeId> ids(graph.nodes.size());
  std::iota(ids.begin(), ids.end(), 0);
  if (order == Order::kConstantsFirst)
    std::ranges::stable_partition(ids, [&](NodeId id) { return graph.nodes[id].constant; });
  for (const NodeId id : ids) {
    rewriter.builder_.set_origin(graph.nodes[id].origin);
    const std::optional<Value> replacement = rule(rewriter, id);
    rewriter.copied_[id] = replacement.has_value() ? *replacement : rewriter.Copy(graph.nodes[id]);
  }
  LARDER_RETURN_IF_ERROR(rewriter.builder_.status());
  for (const Output& output : graph.outputs) {
    result.outputs.push_back({output.name, rewriter.Copied(output.node).id()});
  }
  return RemoveDeadNodes(std::move(result));
}

std::optional<NodeId> Rewriter::SoleSource(NodeId old) const {
  if (uses_[old] != 1) return std::nullopt;
  return old_node(old).Is<ReshapeOp>() ? SoleSource(old_node(old).inputs[0]) : old;
}

Value Rewriter::Copy(const Node& node) {
  if (node.Is<ReshapeOp>()) return Reshape(Copied(node.inputs[0]), node.shape);
  std::vector<Value> inputs;
  for (const NodeId input : node.inputs) inputs.push_back(Copied(input));
  return builder_.Add(node.op, inputs, node.type, node.shape);
}

}  // namespace larder::graph
