// The passes that the rest of the compiler calls. Each turns a graph into an equivalent graph. No
// pass changes a result by more than rounding, and no pass reads a weight's value.

#ifndef LARDER_FLOW_GRAPH_PASSES_PASSES_H_
#define LARDER_FLOW_GRAPH_PASSES_PASSES_H_

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"
#include "flow/graph/target.h"

namespace larder::graph {

// Drops the nodes that no output depends on, except the inputs.
Graph RemoveDeadNodes(Graph graph);

// The remaining passes take a graph without dead nodes, and return a graph without dead nodes.

// Marks as live (see WeightOp) each table that is otherwise read only by products with values that
// vary, if the target's kernels can read the table in place. This decides where the products get
// their rows from, so it runs even if the graph is not optimised, and before any other pass.
absl::StatusOr<Graph> MarkLiveTables(Graph graph, const Target& target);

// Runs all the passes that only add speed: those of algebra/ and of fusion/.
absl::StatusOr<Graph> Optimize(Graph graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_PASSES_H_
