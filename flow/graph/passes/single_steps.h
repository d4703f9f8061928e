// Recognises elementwise nodes and their operands, for the passes that run before maps are fused,
// while each map is one step whose operands are the node's inputs.

#ifndef LARDER_FLOW_GRAPH_PASSES_SINGLE_STEPS_H_
#define LARDER_FLOW_GRAPH_PASSES_SINGLE_STEPS_H_

#include <optional>

#include "flow/graph/builder.h"

namespace larder::graph {

// Empty unless the node applies one operation to its inputs, in their order.
std::optional<MapOp> SingleStepOf(const Node& node);

// The value of every element of the float32 `x`, if the graph itself holds it, rather than a
// weight.
std::optional<float> LiteralOf(Value x);

// If `x` repeats one constant line of `length` elements, or a single element, returns that line as
// a vector.
std::optional<Value> MatchLine(Value x, const Dim& length);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_SINGLE_STEPS_H_
