// The optimisation passes, each of which turns a graph into an equivalent graph. No pass changes a
// result by more than rounding, and no pass reads a weight's value.

#ifndef LARDER_FLOW_GRAPH_PASSES_PASSES_H_
#define LARDER_FLOW_GRAPH_PASSES_PASSES_H_

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"
#include "flow/graph/target.h"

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

// Turns softmax(scaled and masked queries * keys') * values into one kernel, which also computes
// the masks. Attention from very few queries is left as it is, since its scores are small.
absl::StatusOr<Graph> FuseAttention(const Graph& graph, const Target& target);

// In a stack of products with very few rows, moves the scaling and the projection of the right
// operand to the left. Attention from one query then computes no keys and no values.
absl::StatusOr<Graph> ReorderThinProducts(const Graph& graph);

// Turns a spelled-out layer or RMS normalisation into one kernel, and lets a normalisation absorb
// the scale and the shift that follow it.
absl::StatusOr<Graph> FuseNormalization(const Graph& graph, const Target& target);

// Turns the sum of an elementwise product into a matrix product, which stores no terms: a dot
// product of rows, or a weighted sum of rows.
absl::StatusOr<Graph> SumsToProducts(const Graph& graph, const Target& target);

// Turns a stack of products with one constant matrix into a single product, which can be a dense
// layer. The matrix may be on the left of a stack of columns, as in a cross layer.
absl::StatusOr<Graph> UnstackProducts(const Graph& graph);

// Marks as live (see WeightOp) each table that is otherwise read only by products with values that
// vary, if the target's kernels can read the table in place. This decides where the products get
// their rows from, so it runs even if the graph is not optimised, and before any other pass.
absl::StatusOr<Graph> MarkLiveTables(Graph graph, const Target& target);

// Turns a product with a large matrix, some elementwise arithmetic and a top-k into one kernel,
// which never stores all the scores. Gives the same kernel any other product with a table's
// rows.
absl::StatusOr<Graph> FuseRowProducts(Graph graph, const Target& target);

// Turns a product with a constant matrix into a dense layer, which then absorbs the constant factor
// or term of each column (a bias, a batch norm) and a ReLU.
absl::StatusOr<Graph> FuseDenseLayers(const Graph& graph);

// Merges elementwise nodes into one kernel, where no other node reads the intermediate results.
absl::StatusOr<Graph> FuseMaps(const Graph& graph);

// Makes a map the tail of a dense layer whose result only that map reads. It runs after FuseMaps,
// and last of all, since no other pass knows about tails.
absl::StatusOr<Graph> FuseDenseTails(const Graph& graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_PASSES_H_
