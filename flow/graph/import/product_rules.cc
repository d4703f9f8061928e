// Matrix products.

#include "flow/graph/import/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

Lowered LowerMatMul(Call& call) {
  if (call.input(0).rank() == 0 || call.input(1).rank() == 0) {
    return absl::InvalidArgumentError("an operand is a scalar");
  }
  return MatMul(call.input(0), call.input(1));
}

Lowered LowerGemm(Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  if (a.rank() != 2 || b.rank() != 2) return absl::InvalidArgumentError("an operand is no matrix");
  const float alpha = call.Float("alpha", 1);
  const float beta = call.Float("beta", 1);
  if (!IsFloatingPoint(a.type()) && (alpha != 1 || beta != 1)) {
    return absl::UnimplementedError("a product of integers cannot be scaled");
  }
  const Value product = MatMul(call.Flag("transA") ? SwapAxes(a, 0, 1) : a,
                               call.Flag("transB") ? SwapAxes(b, 0, 1) : b) *
                        alpha;
  const std::optional<Value> c = call.optional_input(2);
  if (!c.has_value() || beta == 0) return product;
  return product + BroadcastTo(*c * beta, product.shape());
}

}  // namespace

Rules ProductRules() {
  return {
      {"Gemm", LowerGemm, 2, 1},
      {"MatMul", LowerMatMul, 2},
  };
}

}  // namespace larder::graph
