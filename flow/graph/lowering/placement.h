// Decides whether each node of a graph runs on the host or on the device, and in which order the
// nodes run. Lookups that do not depend on each other are grouped into a stage, whose rows are
// fetched together.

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
  // Where each node is computed. The entry of a view is not used, since a view is taken wherever
  // its value is needed.
  std::vector<Space> home;
  // For each node, how many rounds of lookups must come before it.
  std::vector<int> stage;
  // All nodes, in the order in which they run. The lookups of a stage are adjacent, and are
  // preceded only by the nodes that this stage or an earlier stage needs.
  std::vector<NodeId> order;
  // If `rows` is set, the nodes from position `first_row_wise` of `order` onwards can run in tiles
  // of rows (see row_wise.h). `rows` is the symbol that counts the rows.
  std::optional<Dim> rows;
  int first_row_wise = 0;
};

// Ids are computed on the host, unless they depend on a lookup or on a live table. Every other node
// runs on the device if the device supports it.
Placement Place(const Graph& graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_PLACEMENT_H_
