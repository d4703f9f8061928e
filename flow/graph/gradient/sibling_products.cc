#include "flow/graph/gradient/sibling_products.h"

#include <vector>

#include "flow/graph/gradient/rules.h"

namespace larder::graph {
namespace {

// PyTorch stores a layer's matrix with a row for each output. The matrices are joined in the order
// in which the first is stored, so that the copy need not transpose.
bool HasRowForEachOutput(absl::Span<const ProductAndGradient> siblings) {
  return siblings.front().product.input(1).node().Is<TransposeOp>();
}

Value JoinedGradients(absl::Span<const ProductAndGradient> siblings) {
  std::vector<Value> gradients;
  for (const ProductAndGradient& sibling : siblings) gradients.push_back(sibling.gradient);
  return Concat(gradients, 1);
}

}  // namespace

// Joining copies the results' gradients, which pays only if they are no wider than the operand.
bool CanJoinSiblings(Value y) {
  return y.node().Is<MatMulSpec>() && y.rank() == 2 &&
         ProvablyAtMost(y.shape()[1], y.input(0).shape()[1]);
}

Value LeftOperandGradient(absl::Span<const ProductAndGradient> siblings) {
  const bool by_rows = HasRowForEachOutput(siblings);
  std::vector<Value> matrices;
  for (const ProductAndGradient& sibling : siblings)
    matrices.push_back(by_rows ? Flipped(sibling.product.input(1)) : sibling.product.input(1));
  return MatMul(JoinedGradients(siblings),
                by_rows ? Concat(matrices, 0) : Flipped(Concat(matrices, 1)));
}

std::vector<Value> RightOperandGradients(absl::Span<const ProductAndGradient> siblings) {
  Dims widths;
  for (const ProductAndGradient& sibling : siblings) widths.push_back(sibling.product.shape()[1]);
  const Value joined = RightOperandGradient(siblings.front().product, JoinedGradients(siblings));
  return Split(joined, 1, widths);
}

}  // namespace larder::graph
