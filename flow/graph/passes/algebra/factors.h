// Follows an axis through a graph. Reshapes merge and split axes, so an axis's number means nothing
// beyond its own node. What survives a reshape is the axis's place in the row-major order of the
// elements, which this file calls a factor.

#ifndef LARDER_FLOW_GRAPH_PASSES_ALGEBRA_FACTORS_H_
#define LARDER_FLOW_GRAPH_PASSES_ALGEBRA_FACTORS_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/builder.h"

namespace larder::graph {

// Element i of a tensor, in row-major order, has the position `i / stride % length` along the
// factor. The steps of [batch * 100, 64] and of [batch, 100, 2, 32] are both the factor {64, 100}.
struct Factor {
  Dim end() const { return stride * length; }

  Dim stride;
  Dim length;

  friend bool operator==(const Factor&, const Factor&) = default;
};

Factor FactorOf(absl::Span<const Dim> shape, int axis);

// The factor that is a part of both. Empty if there is none, or if the formulas do not show it.
std::optional<Factor> Overlap(const Factor& a, const Factor& b);

// The parts of `factor` that lie in single axes of `shape`, the outermost first.
std::vector<Factor> PiecesOf(const Factor& factor, const Dims& shape);

// The axis that holds all of `factor`.
std::optional<int> AxisHolding(const Factor& factor, const Dims& shape);

// Splits an axis of `shape` so that `factor` becomes an axis of its own. Empty if no single axis
// holds the factor, or if the result would have too many axes.
std::optional<Dims> Isolate(const Factor& factor, const Dims& shape);

// The shape in which `factor`, which one axis must hold, has another length.
Dims Resized(const Dims& shape, const Factor& factor, const Dim& length);

// How an axis of a node's result runs through one of the node's inputs: position i of the axis
// reads only position i of the input's factor. Empty if every position reads the same values.
using Source = std::optional<Factor>;

// An entry for each input. Empty if the node mixes the positions along `axis`, or has no inputs to
// explain them, or is a reshape.
std::optional<std::vector<Source>> SourcesOfAxis(const Graph& graph, const Node& node, int axis);

// The same for a factor that one axis holds, and for any factor of a reshape.
std::optional<std::vector<Source>> SourcesOf(const Graph& graph, const Node& node,
                                             const Factor& factor);

// Adds a node that does what `node` does to other inputs, and has another shape.
Value Reapply(Builder& builder, const Node& node, absl::Span<const Value> inputs, Dims shape);

// Converts between a factor of a tensor and the same factor counted within one of its `whole`
// factors, whose stride is then taken as 1.
Factor Within(const Factor& whole, const Factor& part);
Factor PlacedIn(const Factor& whole, const Factor& local);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_ALGEBRA_FACTORS_H_
