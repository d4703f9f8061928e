// Where and when each node runs.

#ifndef LARDER_FLOW_GRAPH_LOWERING_PLACEMENT_H_
#define LARDER_FLOW_GRAPH_LOWERING_PLACEMENT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "flow/graph/ir.h"
#include "flow/graph/target.h"

namespace larder::graph {

// If the device is the host, everything is on the host.
enum class Space : uint8_t { kHost, kDevice };

struct Placement {
  // For each node. A view has no place of its own, but is taken wherever it is needed.
  std::vector<Space> home;
  // For each node, how many rounds of lookups must come before it.
  std::vector<int> stage;
  // All nodes. Each stage's lookups stand together, preceded only by what they or earlier ones
  // need.
  std::vector<NodeId> order;
  // If set, the nodes from this position in the order on are computed row by row.
  std::optional<Dim> rows;
  int first_row_wise = 0;
};

// Ids are computed on the host, unless they depend on rows. All else goes to the device if it can.
Placement Place(const Graph& graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_PLACEMENT_H_
