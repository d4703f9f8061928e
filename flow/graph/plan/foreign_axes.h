// Describes how the operators that ONNX Runtime runs for Larder treat each axis. For each axis of a
// result, it says whether position i depends only on position i of the inputs. The proof of
// independent rows needs this to cover models that use the fallback.

#ifndef LARDER_FLOW_GRAPH_PLAN_FOREIGN_AXES_H_
#define LARDER_FLOW_GRAPH_PLAN_FOREIGN_AXES_H_

#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// An input of a node, or one of its outputs.
struct ForeignOperand {
  int position = 0;
  int rank = 0;
};

// Whether each element of the node's results depends only on the same element of its inputs.
bool IsElementwise(const OnnxNode& node);

// Relates the axes of one result of `node` to the axes of the given `inputs`. For an unknown
// operator, the returned op relates no axes.
ForeignOp DescribeForeign(const OnnxNode& node, absl::Span<const ForeignOperand> inputs,
                          ForeignOperand result);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PLAN_FOREIGN_AXES_H_
