// The optimisation passes, each of which turns a graph into an equivalent graph. No pass changes a
// result by more than rounding, and no pass reads a weight's value.

#ifndef LARDER_FLOW_GRAPH_PASSES_PASSES_H_
#define LARDER_FLOW_GRAPH_PASSES_PASSES_H_

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"

namespace larder::graph {

// Drops the nodes that no output depends on, except the inputs.
Graph RemoveDeadNodes(Graph graph);

// The remaining passes take a graph without dead nodes, and return a graph without dead nodes.

// Computes on a transposed value in the order in which it lies, and transposes the result instead,
// so that the transposes around convolutions and steps-first layers cancel.
absl::StatusOr<Graph> SinkTransposes(const Graph& graph);

// Runs a recurrent layer once, however many of its outputs are read, and keeps no step's state if
// only one step of each row is read.
absl::StatusOr<Graph> TrimRecurrentLayers(const Graph& graph);

// Turns a lookup followed by a reduction over its ids, weighted or not, into a pooled lookup.
absl::StatusOr<Graph> FusePooling(const Graph& graph);

// Turns a product with a constant matrix into a dense layer, which then absorbs the constant factor
// or term of each column (a bias, a batch norm) and a ReLU.
absl::StatusOr<Graph> FuseDenseLayers(const Graph& graph);

// Merges elementwise nodes into one kernel, where no other node reads the intermediate results.
absl::StatusOr<Graph> FuseMaps(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_PASSES_H_
