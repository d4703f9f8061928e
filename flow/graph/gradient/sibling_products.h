// The joint gradient rule of matrix products that have the same left operand, as the experts of a
// mixture and the projections of an attention layer do. Taken one by one, each would write a whole
// gradient of that operand, which would then be summed, and each would read the operand again.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_SIBLING_PRODUCTS_H_
#define LARDER_FLOW_GRAPH_GRADIENT_SIBLING_PRODUCTS_H_

#include <vector>

#include "absl/types/span.h"
#include "flow/graph/builder.h"

namespace larder::graph {

struct ProductAndGradient {
  Value product;
  Value gradient;
};

// Whether `y` is a product of two matrices that gains from being joined with siblings.
bool CanJoinSiblings(Value y);

// In these two, the siblings' left operands must have the same shape and elements.

// The sum of the siblings' contributions to the gradient of the left operand.
Value LeftOperandGradient(absl::Span<const ProductAndGradient> siblings);

// Each sibling's contribution to the gradient of its right operand.
std::vector<Value> RightOperandGradients(absl::Span<const ProductAndGradient> siblings);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_SIBLING_PRODUCTS_H_
