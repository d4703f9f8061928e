// Matrix products, and attention.

#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/einsum.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

Lowered LowerMatMul(RuleCall& call) {
  if (call.input(0).rank() == 0 || call.input(1).rank() == 0) {
    return absl::InvalidArgumentError("an operand is a scalar");
  }
  return MatMul(call.input(0), call.input(1));
}

Lowered LowerGemm(RuleCall& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  // From opset 29, the first operand may be a vector or a stack of matrices.
  if ((call.opset() < 29 ? a.rank() != 2 : a.rank() == 0) || b.rank() != 2)
    return absl::InvalidArgumentError("an operand is no matrix");
  const float alpha = call.Float("alpha", 1);
  const float beta = call.Float("beta", 1);
  if (!IsFloatingPoint(a.type()) && (alpha != 1 || beta != 1)) {
    return absl::UnimplementedError("a product of integers cannot be scaled");
  }
  const Value product =
      MatMul(call.Flag("transA") && a.rank() > 1 ? SwapAxes(a, a.rank() - 2, a.rank() - 1) : a,
             call.Flag("transB") ? SwapAxes(b, 0, 1) : b) *
      alpha;
  const std::optional<Value> c = call.optional_input(2);
  if (!c.has_value() || beta == 0) return product;
  return product + BroadcastTo(*c * beta, product.shape());
}

Lowered LowerEinsum(RuleCall& call) { return Einsum(call.Text("equation", ""), call.tensors()); }

// Returns the input in the shape [batch, heads, steps, width].
absl::StatusOr<Value> ByHeads(RuleCall& call, int input, std::string_view attribute) {
  const Value x = call.input(input);
  const int64_t heads = call.Int(attribute, 0);
  if (x.rank() == 4) return x;
  if (x.rank() != 3 || heads < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("input ", input, " needs 4 axes, or 3 and '", attribute, "'"));
  }
  const Dims& shape = x.shape();
  return SwapAxes(Reshape(x, {shape[0], shape[1], heads, FloorDivide(shape[2], heads)}), 1, 2);
}

// a[batch, heads, m, k] times b[batch, groups, k, n], where the heads of a group share a matrix.
Value GroupedProduct(Value a, Value b) {
  const Dims& shape = a.shape();
  const Dim& groups = b.shape()[1];
  if (groups == shape[1]) return MatMul(a, b);
  const Dim rows = FloorDivide(shape[1], groups) * shape[2];
  const Value product = MatMul(Reshape(a, {shape[0], groups, rows, shape[3]}), b);
  return Reshape(product, {shape[0], shape[1], shape[2], b.shape()[3]});
}

// A masked score becomes the lowest float rather than minus infinity, as in ONNX Runtime. A query
// whose keys are all masked then attends to all keys equally.
Value Masked(RuleCall& call, Value scores) {
  Builder& builder = call.builder();
  const Value lowest = Scalar(scores, std::numeric_limits<float>::lowest());
  std::optional<Value> bias = call.optional_input(3);
  if (bias.has_value()) {
    builder.RequireEqual(bias->rank() == 0 ? 0 : bias->shape().back(), scores.shape()[3],
                         "the mask needs an entry for each key");
    if (bias->type() == DType::kBool) bias = Select(*bias, Scalar(scores, 0), lowest);
  }
  if (call.Flag("is_causal")) {
    const Dims square(scores.shape().begin() + 2, scores.shape().end());
    const Value queries = Positions(builder, square, 0);
    const Value ahead = Less(queries, Positions(builder, square, 1));
    bias = Select(ahead, lowest, bias.value_or(Scalar(scores, 0)));
  }
  return bias.has_value() ? scores + BroadcastTo(*bias, scores.shape()) : scores;
}

Lowered LowerAttention(RuleCall& call) {
  call.Ignore("qk_matmul_output_mode");  // It concerns only the last output.
  if (call.tensors().size() > (call.optional_input(3).has_value() ? 4 : 3)) {
    return absl::UnimplementedError("a cache of keys and values is not supported");
  }
  if (call.input(0).type() != DType::kFloat32 || call.Int("softmax_precision", 1) != 1 ||
      call.Float("softcap", 0) != 0) {
    return absl::UnimplementedError("only attention in float32, with no soft cap, is supported");
  }
  LARDER_ASSIGN_OR_RETURN(const Value queries, ByHeads(call, 0, "q_num_heads"));
  LARDER_ASSIGN_OR_RETURN(const Value keys, ByHeads(call, 1, "kv_num_heads"));
  LARDER_ASSIGN_OR_RETURN(const Value values, ByHeads(call, 2, "kv_num_heads"));
  const std::optional<int64_t> width = queries.shape()[3].constant();
  const std::optional<int64_t> key_count = keys.shape()[2].constant();
  if (!width.has_value()) return absl::UnimplementedError("the heads vary in width");
  if (const std::optional<Value> mask = call.optional_input(3);
      mask.has_value() && mask->rank() > 0 && key_count.has_value() &&
      mask->shape().back() != *key_count) {
    return absl::UnimplementedError("a mask that is shorter than the keys is not supported");
  }
  const float scale = call.Float("scale", 1 / std::sqrt(static_cast<float>(*width)));
  const Value scores = GroupedProduct(queries, SwapAxes(keys, 2, 3)) * scale;
  const Value y = GroupedProduct(Softmax(Masked(call, scores), 3, /*log=*/false), values);
  if (call.input(0).rank() == 4) return y;
  return Reshape(SwapAxes(y, 1, 2), {y.shape()[0], y.shape()[2], y.shape()[1] * y.shape()[3]});
}

}  // namespace

Rules ProductRules() {
  return {
      Widened({"Attention", LowerAttention, 3, 4}),
      {"Einsum", LowerEinsum, 1, kAnyNumber},
      {"Gemm", LowerGemm, 2, 1},
      {"MatMul", LowerMatMul, 2},
  };
}

}  // namespace larder::graph
