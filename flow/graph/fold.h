// Constant folding for a single node. The elements of the node's operands and of its result are
// size formulas (see dim.h), so that arithmetic on shapes can be folded too.

#ifndef LARDER_FLOW_GRAPH_FOLD_H_
#define LARDER_FLOW_GRAPH_FOLD_H_

#include <optional>

#include "absl/types/span.h"
#include "flow/graph/ir.h"

namespace larder::graph {

struct FoldedInput {
  const Dims* shape = nullptr;
  const Dims* elements = nullptr;
};

// Returns the elements of `node`. The node and its inputs must be integer or bool tensors of
// constant shape. Empty if no formula expresses the elements, or if running the node would fail.
std::optional<Dims> Fold(const Node& node, absl::Span<const FoldedInput> inputs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_FOLD_H_
