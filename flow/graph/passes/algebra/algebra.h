// The passes that make a graph do less work, by the laws of algebra. Each takes a graph without
// dead nodes, and returns an equivalent one. All but the last expect maps of one step. optimize.cc
// puts them in order.

#ifndef LARDER_FLOW_GRAPH_PASSES_ALGEBRA_ALGEBRA_H_
#define LARDER_FLOW_GRAPH_PASSES_ALGEBRA_ALGEBRA_H_

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"
#include "flow/graph/target.h"

namespace larder::graph {

// Keeps one of the nodes that apply the same operation to the same inputs, lookups included.
absl::StatusOr<Graph> MergeDuplicates(const Graph& graph);

// Computes on a transposed value in the order in which it lies, and transposes the result instead,
// so that the transposes around convolutions and steps-first layers cancel.
absl::StatusOr<Graph> SinkTransposes(const Graph& graph);

// Turns a concatenation of one value's slices into a view, and builds a concatenation on an earlier
// one of the same parts.
absl::StatusOr<Graph> SimplifyConcats(const Graph& graph);

// Where only a slice of a value is read, or a few gathered positions, computes only that part. A
// transformer whose last step alone is read then computes its last block for that step. Lookups
// stay whole, so that every id is still checked.
absl::StatusOr<Graph> PushSlicesUp(const Graph& graph);

// Runs a recurrent layer once, however many of its outputs are read, and keeps no step's state if
// only one step of each row is read.
absl::StatusOr<Graph> TrimRecurrentLayers(const Graph& graph);

// Applies a node to the parts of a concatenation instead of the whole, if some of its results then
// repeat from row to row. HoistBroadcasts then computes those once.
absl::StatusOr<Graph> SplitConcats(const Graph& graph);

// Turns the product of a concatenation with a constant matrix into a sum of products, if some of
// the concatenated parts repeat from row to row.
absl::StatusOr<Graph> SplitProducts(const Graph& graph);

// Computes what depends only on broadcast values before the broadcast instead of after it.
absl::StatusOr<Graph> HoistBroadcasts(const Graph& graph);

// In a stack of products with very few rows, moves the scaling and the projection of the right
// operand to the left. Attention from one query then computes no keys and no values.
absl::StatusOr<Graph> ReorderThinProducts(const Graph& graph);

// Turns the sum of an elementwise product into a matrix product, which stores no terms: a dot
// product of rows, or a weighted sum of rows.
absl::StatusOr<Graph> SumsToProducts(const Graph& graph, const Target& target);

// Turns a stack of products with one constant matrix into a single product, which can be a dense
// layer. The matrix may be on the left of a stack of columns, as in a cross layer.
absl::StatusOr<Graph> UnstackProducts(const Graph& graph);

// Joins dense layers that read the same input, and have no tails yet, into one wider layer.
absl::StatusOr<Graph> MergeSiblingLayers(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_ALGEBRA_ALGEBRA_H_
