// Reverse-mode automatic differentiation: adds the backward pass to a graph. The graph's dense
// layers and elementwise maps must not have been fused yet.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_BACKWARD_H_
#define LARDER_FLOW_GRAPH_GRADIENT_BACKWARD_H_

#include <map>
#include <set>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/builder.h"
#include "flow/graph/gradient/lookup_rules.h"

namespace larder::graph {

struct Gradients {
  // The gradient of each wanted node that is not a table.
  std::map<NodeId, Value> dense;
  // An entry for each lookup in a wanted table, in an order that depends only on the graph.
  std::vector<RowGradients> rows;
};

// Adds the nodes that propagate `seed`, the gradient of `root`, back to the `wanted` inputs and
// weights. `root` must depend on every wanted node, and a wanted table must be read only by
// lookups. If every path from a wanted node to the root passes through a node without a gradient,
// returns Unimplemented and names both nodes.
absl::StatusOr<Gradients> Backpropagate(Value root, Value seed, const std::set<NodeId>& wanted);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_BACKWARD_H_
