#include "flow/graph/ir.h"

namespace larder::graph {

void RewriteFormulas(absl::FunctionRef<Dim(const Dim&)> rewrite, Graph& graph) {
  const auto rewrite_all = [&](Dims& dims) {
    for (Dim& dim : dims) dim = rewrite(dim);
  };
  for (Node& node : graph.nodes) {
    rewrite_all(node.shape);
    if (auto* sizes = std::get_if<SizesOp>(&node.op)) rewrite_all(sizes->values);
    if (auto* slice = std::get_if<SliceOp>(&node.op)) rewrite_all(slice->starts);
  }
}

std::vector<NodeId> InputsOf(const Graph& graph) {
  std::vector<NodeId> inputs;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph.nodes[id].Is<InputOp>()) inputs.push_back(id);
  }
  return inputs;
}

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId input : node.inputs) ++uses[input];
  }
  for (const Output& output : graph.outputs) ++uses[output.node];
  return uses;
}

}  // namespace larder::graph
