// The passes that replace several nodes by one kernel, so that the values between them are never
// stored. Each takes a graph without dead nodes, and returns an equivalent one. Those with a target
// fuse only what its device can run. optimize.cc puts them in order.

#ifndef LARDER_FLOW_GRAPH_PASSES_FUSION_FUSION_H_
#define LARDER_FLOW_GRAPH_PASSES_FUSION_FUSION_H_

#include "absl/status/statusor.h"
#include "flow/graph/ir.h"
#include "flow/graph/target.h"

namespace larder::graph {

// Turns a lookup followed by a reduction over its ids, weighted or not, into a pooled lookup.
absl::StatusOr<Graph> FusePooling(const Graph& graph);

// Turns a product with a large matrix, some elementwise arithmetic and a top-k into one kernel,
// which never stores all the scores. Gives the same kernel any other product with a table's
// rows.
absl::StatusOr<Graph> FuseRowProducts(const Graph& graph, const Target& target);

// Turns softmax(scaled and masked queries * keys') * values into one kernel, which also computes
// the masks. Attention from very few queries is left as it is, since its scores are small.
absl::StatusOr<Graph> FuseAttention(const Graph& graph, const Target& target);

// Turns a spelled-out layer or RMS normalisation into one kernel, and lets a normalisation absorb
// the scale and the shift that follow it.
absl::StatusOr<Graph> FuseNormalization(const Graph& graph, const Target& target);

// Turns a product with a constant matrix into a dense layer, which then absorbs the constant factor
// or term of each column (a bias, a batch norm) and a ReLU.
absl::StatusOr<Graph> FuseDenseLayers(const Graph& graph);

// Merges elementwise nodes into one kernel, where no other node reads the intermediate results.
absl::StatusOr<Graph> FuseMaps(const Graph& graph);

// Makes a map the tail of a dense layer whose result only that map reads. It runs after FuseMaps,
// and last of all, since no other pass knows about tails.
absl::StatusOr<Graph> FuseDenseTails(const Graph& graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_FUSION_FUSION_H_
