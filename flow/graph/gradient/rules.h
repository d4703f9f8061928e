// The gradient rule of each primitive operation. In these functions, `y` is a node and `g` is the
// loss's gradient with respect to `y`, of the same shape. A rule returns the contribution of `y` to
// the gradient of its operand at position `input`.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_RULES_H_
#define LARDER_FLOW_GRAPH_GRADIENT_RULES_H_

#include <optional>

#include "flow/graph/builder.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {

// Gradients of narrow types are float32, since the gradient of a mean, which is divided by the
// element count, would underflow in a narrow type.
inline DType GradientType(DType type) { return type == DType::kFloat64 ? type : DType::kFloat32; }

inline Value Filled(Value like, const Dims& shape, double number) {
  return BroadcastTo(Scalar(like, number), shape);
}

inline Value Flipped(Value x) { return SwapAxes(x, x.rank() - 2, x.rank() - 1); }

inline Value IsZero(Value x) { return Equal(x, Scalar(x, 0)); }

// `x` where the condition holds, and zero elsewhere.
inline Value Where(Value condition, Value x) { return Select(condition, x, Scalar(x, 0)); }

// Whether the node is a piecewise constant map, such as rounding, which has no gradient rule.
bool IsStepFunction(const Node& node);

// The rule for an elementwise map of one step.
Value MapGradient(Value y, Value g, int input);

// The rule for a view or a concatenation.
Value LayoutGradient(Value y, Value g, int input);

// The contribution of the product `y` to the gradient of its right operand, laid out as that
// operand is. `g` may have more columns than `y`, and the result then has as many.
Value RightOperandGradient(Value y, Value g);

// The rule for every other kernel that the import creates. Empty if the result for another operand
// already includes this operand's contribution.
std::optional<Value> KernelGradient(Value y, Value g, int input);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_RULES_H_
