// Proving that what follows a graph's lookups can run in tiles of rows. This says nothing of where
// the lookups' ids come from; for that, see independent_rows.h.

#ifndef LARDER_FLOW_GRAPH_LOWERING_ROW_WISE_H_
#define LARDER_FLOW_GRAPH_LOWERING_ROW_WISE_H_

#include <optional>
#include <vector>

#include "flow/graph/ir.h"

namespace larder::graph {

// If `rows` is given a smaller value, and a run of rows is cut from the inputs and from the
// lookups' results, the graph computes just that run of rows of each node that has rows.
struct RowWise {
  Dim rows;  // A symbol.
  // By node. One without rows is the same for every run of rows, unless it is a lookup.
  std::vector<bool> has_rows;
};

// Takes the first axis of the first output for the rows. Empty if there is no proof.
std::optional<RowWise> ProveRowWise(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_ROW_WISE_H_
