#include "flow/graph/ir.h"

namespace larder::graph {

std::vector<int> CountUses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    for (const NodeId input : node.inputs) ++uses[input];
  }
  for (const Output& output : graph.outputs) ++uses[output.node];
  return uses;
}

}  // namespace larder::graph
