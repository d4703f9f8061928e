// What is known about the operators that ONNX Runtime runs: along which axes they keep positions
// apart.

#ifndef LARDER_FLOW_GRAPH_PLAN_FOREIGN_AXES_H_
#define LARDER_FLOW_GRAPH_PLAN_FOREIGN_AXES_H_

#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// An input of a node, or one of its outputs.
struct Port {
  int position = 0;
  int rank = 0;
};

// Whether each element of the node's results depends only on the same element of its inputs.
bool IsElementwise(const OnnxNode& node);

// Relates one result of `node` to the given `inputs`. It has no axes for an operator of which
// nothing is known.
ForeignOp DescribeForeign(const OnnxNode& node, absl::Span<const Port> inputs, Port result);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PLAN_FOREIGN_AXES_H_
