#include <utility>
#include <vector>

#include "flow/graph/passes/passes.h"

namespace larder::graph {

Graph RemoveDeadNodes(Graph graph) {
  std::vector<bool> live(graph.nodes.size());
  for (const Output& output : graph.outputs) live[output.node] = true;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (graph.nodes[id].Is<InputOp>()) live[id] = true;
    if (!live[id]) continue;
    for (const NodeId input : graph.nodes[id].inputs) live[input] = true;
  }

  std::vector<NodeId> moved_to(graph.nodes.size());
  NodeId next = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!live[id]) continue;
    for (NodeId& input : graph.nodes[id].inputs) input = moved_to[input];
    if (next != id) graph.nodes[next] = std::move(graph.nodes[id]);
    moved_to[id] = next++;
  }
  graph.nodes.resize(next);
  for (Output& output : graph.outputs) output.node = moved_to[output.node];
  return graph;
}

}  // namespace larder::graph
