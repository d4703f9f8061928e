// Proves that the part of a graph after its lookups can run in tiles, a few input rows at a time.
// This proof does not cover the computation of the lookups' ids; independent_rows.h covers the
// whole graph.

#ifndef LARDER_FLOW_GRAPH_LOWERING_ROW_WISE_H_
#define LARDER_FLOW_GRAPH_LOWERING_ROW_WISE_H_

#include <optional>
#include <vector>

#include "flow/graph/ir.h"

namespace larder::graph {

// A successful proof. Suppose that a range of rows is cut from the inputs and from the lookups'
// results, and that `rows` is set to the range's length. The graph then computes exactly that range
// of rows of each node that has rows.
struct RowWiseProof {
  Dim rows;  // A symbol.
  // Whether each node has rows. A node without rows has the same value for every range of rows,
  // unless the node is a lookup.
  std::vector<bool> has_rows;
};

// Assumes that the first axis of the first output counts the rows. Empty if the proof fails.
std::optional<RowWiseProof> ProveRowWise(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_ROW_WISE_H_
