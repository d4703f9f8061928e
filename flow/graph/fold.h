// What each operation does to small tensors of formulas.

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

// The elements of `node`, which, like its inputs, is an integer or bool tensor of constant shape.
// Empty if no formula gives them, or if running the node would fail.
std::optional<Dims> Fold(const Node& node, absl::Span<const FoldedInput> inputs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_FOLD_H_
