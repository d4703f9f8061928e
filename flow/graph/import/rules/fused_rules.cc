// The fused operators that ONNX Runtime's optimiser writes into a model. Each is taken apart into
// the ONNX operators that it replaced, which the passes then fuse in their own way.

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/import/rules/rule_table.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

constexpr float kFusedEpsilon = 1e-12F;

// An activation that a product or a convolution may have absorbed, and its attributes in order.
struct FusedActivation {
  std::string_view op;
  std::array<std::string_view, 2> parameters = {};
};

constexpr auto kFusedActivations = std::to_array<FusedActivation>({
    {"Clip", {"min", "max"}},
    {"Elu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"LeakyRelu", {"alpha"}},
    {"Relu"},
    {"Selu", {"alpha", "gamma"}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", {"alpha"}},
});

// FusedGemm has an attribute for each of the activation's parameters, and FusedConv has one list.
Lowered ApplyFusedActivation(RuleCall& call, Value x) {
  const std::string op = call.Text("activation", "");
  if (op.empty()) return x;
  const auto* const known = std::ranges::find(kFusedActivations, op, &FusedActivation::op);
  if (known == kFusedActivations.end())
    return absl::UnimplementedError(absl::StrCat("the activation '", op, "' is not supported"));
  const std::vector<float> list = call.Floats("activation_params");
  RuleAttributes attributes;
  for (size_t i = 0; i < known->parameters.size() && !known->parameters[i].empty(); ++i) {
    const std::string name(known->parameters[i]);
    const std::optional<float> number =
        i < list.size() ? list[i] : call.Find<float>(absl::StrCat("activation_", name));
    if (!number.has_value())
      return absl::InvalidArgumentError(absl::StrCat("the activation's '", name, "' is missing"));
    attributes.emplace(name, *number);
  }
  return ApplyOperator(call, op, {x}, std::move(attributes));
}

Value PlusInput(RuleCall& call, Value x, int index) {
  const std::optional<Value> term = call.optional_input(index);
  return term.has_value() ? x + BroadcastTo(*term, x.shape()) : x;
}

Lowered LowerFusedGemm(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Value product, LowerAs(call, "Gemm"));
  return ApplyFusedActivation(call, product);
}

Lowered LowerFusedConv(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Value features, LowerAs(call, "Conv"));
  return ApplyFusedActivation(call, PlusInput(call, features, 3));
}

// `side` is "A" or "B".
Value FusedFactor(RuleCall& call, Value x, std::string_view side) {
  const bool moves_batch = call.Flag(absl::StrCat("transBatch", side));
  const bool flips = call.Flag(absl::StrCat("trans", side));
  if (x.rank() < 2) return x;
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  if (moves_batch) std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (flips) std::swap(order[x.rank() - 2], order.back());
  return Transpose(x, std::move(order));
}

Lowered LowerFusedMatMul(RuleCall& call) {
  const Value a = FusedFactor(call, call.input(0), "A");
  const Value b = FusedFactor(call, call.input(1), "B");
  LARDER_ASSIGN_OR_RETURN(const Value product, ApplyOperator(call, "MatMul", {a, b}));
  return product * call.Float("alpha", 1);
}

Lowered LowerBiasGelu(RuleCall& call) {
  return ApplyOperator(call, "Gelu", {PlusInput(call, call.input(0), 1)});
}

Lowered LowerFastGelu(RuleCall& call) {
  return ApplyOperator(call, "Gelu", {PlusInput(call, call.input(0), 1)},
                       {{"approximate", std::string("tanh")}});
}

Lowered LowerQuickGelu(RuleCall& call) {
  return ApplyOperator(call, "Swish", {call.input(0)}, {{"alpha", call.Float("alpha", 1.702F)}});
}

// `operands` are the value, the scale and perhaps the shift.
Lowered NormalizeLastAxis(RuleCall& call, std::string_view op, absl::Span<const Value> operands) {
  return ApplyOperator(call, op, operands, {{"epsilon", call.Float("epsilon", kFusedEpsilon)}});
}

// The statistics, which are outputs 1 and 2, serve only training.
template <bool Centered>
Lowered LowerSkipNormalization(RuleCall& call) {
  // The bias comes first, so that the product before it can absorb it.
  const Value sum = PlusInput(call, PlusInput(call, call.input(0), Centered ? 4 : 3), 1);
  call.SetOutput(3, sum);
  std::vector<Value> operands = {sum, call.input(2)};
  if (Centered && call.optional_input(3).has_value()) operands.push_back(call.input(3));
  return NormalizeLastAxis(call, Centered ? "LayerNormalization" : "RMSNormalization", operands);
}

Lowered LowerSimplifiedNormalization(RuleCall& call) { return LowerAs(call, "RMSNormalization"); }

// The number of ones in each row of the mask, or zeros if there is no mask.
Value MaskIndexOf(RuleCall& call, const Dims& ids) {
  const std::optional<Value> mask = call.optional_input(7);
  if (!mask.has_value()) return BroadcastTo(Scalar(call.builder(), DType::kInt32, 0), {ids[0]});
  const Value ones = Equal(RequireShape(*mask, ids, "the mask"), Scalar(*mask, 1));
  return Reshape(Reduce(ReduceOp::kSum, Cast(ones, DType::kInt32), {1}), {ids[0]});
}

// The inputs are the ids, the segments' ids, the tables of words, positions and segments, the scale
// and the shift, the mask, and the positions' ids.
Lowered LowerEmbedLayerNormalization(RuleCall& call) {
  call.Ignore("mask_index_type");  // It only guides shape inference.
  const auto has = [&](int index) { return call.optional_input(index).has_value(); };
  const auto is_matrix = [&](int index) { return has(index) && call.input(index).rank() == 2; };
  if (!is_matrix(0) || !is_matrix(2) || !is_matrix(3) || !has(5) || !has(6) ||
      (has(1) && !is_matrix(4))) {
    return absl::InvalidArgumentError("it needs matrices of ids and rows, a scale and a shift");
  }
  if (call.input(2).type() != DType::kFloat32)
    return absl::UnimplementedError("only float32 is supported");
  const Dims& shape = call.input(0).shape();
  Value sum = Take(call.input(2), call.input(0), 0);
  const auto add_rows = [&](int table, Value ids) {
    sum = sum + BroadcastTo(Take(call.input(table), ids, 0), sum.shape());
  };
  add_rows(3, has(8) ? call.input(8) : Positions(call.builder(), {shape[1]}, 0));
  if (has(1)) add_rows(4, call.input(1));
  call.SetOutput(1, MaskIndexOf(call, shape));
  call.SetOutput(2, sum);
  return NormalizeLastAxis(call, "LayerNormalization", {sum, call.input(5), call.input(6)});
}

}  // namespace

Rules FusedRules() {
  return {
      // ONNX Runtime puts this operator of its own into ONNX's domain.
      {"SimplifiedLayerNormalization", LowerSimplifiedNormalization, 2},
      {"com.microsoft.BiasGelu", LowerBiasGelu, 2},
      Widened({"com.microsoft.EmbedLayerNormalization", LowerEmbedLayerNormalization, 1, 8}),
      {"com.microsoft.FastGelu", LowerFastGelu, 1, 1},
      Widened({"com.microsoft.FusedConv", LowerFusedConv, 2, 2}),
      {"com.microsoft.FusedGemm", LowerFusedGemm, 2, 1},
      {"com.microsoft.FusedMatMul", LowerFusedMatMul, 2},
      {"com.microsoft.Gelu", LowerBiasGelu},
      {"com.microsoft.QuickGelu", LowerQuickGelu},
      {"com.microsoft.SkipLayerNormalization", LowerSkipNormalization<true>, 3, 2},
      {"com.microsoft.SkipSimplifiedLayerNormalization", LowerSkipNormalization<false>, 3, 1},
  };
}

}  // namespace larder::graph
