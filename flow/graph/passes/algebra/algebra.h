// The passes that make a graph do less work, by the laws of algebra. Each takes a graph without
// dead nodes, and returns an equivalent one. None changes a result by more than rounding, or reads
// a weight's value. All but the last expect maps of one step and no fused kernels.

#ifndef LARDER_FLOW_GRAPH_PASSES_ALGEBRA_ALGEBRA_H_
#define LARDER_FLOW_GRAPH_PASSES_ALGEBRA_ALGEBRA_H_

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"

namespace larder::graph {

// Keeps one of the nodes that apply the same operation to the same inputs, lookups included.
absl::StatusOr<Graph> MergeDuplicates(const Graph& graph);

// Turns a concatenation of one value's slices into a view, and builds a concatenation on an earlier
// one of the same parts.
absl::StatusOr<Graph> SimplifyConcats(const Graph& graph);

// Where only a slice of a value is read, or a few gathered positions, computes only that part. A
// transformer whose last step alone is read then computes its last block for that step. Lookups
// stay whole, so that every id is still checked.
absl::StatusOr<Graph> PushSlicesUp(const Graph& graph);

// Applies a node to the parts of a concatenation instead of the whole, if some of its results then
// repeat from row to row. HoistBroadcasts then computes those once.
absl::StatusOr<Graph> SplitConcats(const Graph& graph);

// Turns the product of a concatenation with a constant matrix into a sum of products, if some of
// the concatenated parts repeat from row to row.
absl::StatusOr<Graph> SplitProducts(const Graph& graph);

// Computes what depends only on broadcast values before the broadcast instead of after it.
absl::StatusOr<Graph> HoistBroadcasts(const Graph& graph);

// Joins dense layers that read the same input, and have no tails yet, into one wider layer.
absl::StatusOr<Graph> MergeSiblingLayers(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_ALGEBRA_ALGEBRA_H_
