// Activation functions, most of them spelled out in elementwise steps that are fused later.

#include <numbers>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// Computes in float32 even if the model's type is narrower, so that the result is rounded only
// once.
template <Value (*Function)(RuleCall&, Value)>
Lowered Activation(RuleCall& call) {
  const Value x = call.input(0);
  const bool narrow = IsFloatingPoint(x.type()) && !IsComputeType(x.type());
  return Cast(Function(call, narrow ? Cast(x, DType::kFloat32) : x), x.type());
}

template <MapOp Op>
Value DirectActivation(RuleCall& /*call*/, Value x) {
  return Map(Op, {x});
}

Value WhereNegative(Value x, Value replacement) {
  return Select(Less(x, Scalar(x, 0)), replacement, x);
}

Value ExpMinusOne(Value x) { return Map(MapOp::kExp, {x}) + -1; }

Value ClipToUnit(Value x) { return Map(MapOp::kMin, {Map(MapOp::kRelu, {x}), Scalar(x, 1)}); }

Value LeakyRelu(RuleCall& call, Value x) {
  return WhereNegative(x, x * call.Float("alpha", 0.01F));
}

Value PRelu(RuleCall& call, Value x) {
  return WhereNegative(x, x * BroadcastTo(Cast(call.input(1), x.type()), x.shape()));
}

Value Elu(RuleCall& call, Value x) {
  return WhereNegative(x, ExpMinusOne(x) * call.Float("alpha", 1));
}

Value Selu(RuleCall& call, Value x) {
  return WhereNegative(x, ExpMinusOne(x) * call.Float("alpha", 1.67326319F)) *
         call.Float("gamma", 1.05070102F);
}

Value Celu(RuleCall& call, Value x) {
  const Value alpha = Scalar(x, call.Float("alpha", 1));
  return Map(MapOp::kRelu, {x}) + Map(MapOp::kMin, {ExpMinusOne(x / alpha) * alpha, Scalar(x, 0)});
}

Value Gelu(RuleCall& call, Value x) {
  const std::string approximate = call.Text("approximate", "none");
  if (approximate == "tanh") {
    constexpr double kSqrtTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return x * 0.5 * (Map(MapOp::kTanh, {(x + x * x * x * 0.044715) * kSqrtTwoOverPi}) + 1);
  }
  if (approximate != "none") {
    call.builder().Fail(
        absl::InvalidArgumentError(absl::StrCat("there is no approximation '", approximate, "'")));
  }
  return x * 0.5 * (Map(MapOp::kErf, {x * (1 / std::numbers::sqrt2)}) + 1);
}

Value HardSigmoid(RuleCall& call, Value x) {
  return ClipToUnit(x * call.Float("alpha", 0.2F) + call.Float("beta", 0.5F));
}

Value HardSwish(RuleCall& /*call*/, Value x) { return x * ClipToUnit(x * (1.0 / 6) + 0.5); }

Value Mish(RuleCall& /*call*/, Value x) {
  return x * Map(MapOp::kTanh, {Map(MapOp::kSoftplus, {x})});
}

Value Softsign(RuleCall& /*call*/, Value x) { return x / (Map(MapOp::kAbs, {x}) + 1); }

Value Swish(RuleCall& call, Value x) {
  return x * Map(MapOp::kSigmoid, {x * call.Float("alpha", 1)});
}

Value ThresholdedRelu(RuleCall& call, Value x) {
  return Select(Less(Scalar(x, call.Float("alpha", 1)), x), x, Scalar(x, 0));
}

template <bool Log>
Lowered LowerSoftmax(RuleCall& call) {
  const Value x = call.input(0);
  // Before opset 13, a softmax runs over the axis and all later axes together.
  const bool flattens = call.opset() < 13;
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), flattens ? 1 : -1));
  if (!flattens) return Softmax(x, axis, Log);
  return Reshape(Softmax(GroupAxes(x, axis, x.rank()), 1, Log), x.shape());
}

}  // namespace

Rules ActivationRules() {
  return {
      {"Celu", Activation<Celu>},
      {"Elu", Activation<Elu>},
      {"Gelu", Activation<Gelu>},
      {"HardSigmoid", Activation<HardSigmoid>},
      {"HardSwish", Activation<HardSwish>},
      {"LeakyRelu", Activation<LeakyRelu>},
      {"LogSoftmax", LowerSoftmax<true>},
      {"Mish", Activation<Mish>},
      {"PRelu", Activation<PRelu>, 2},
      {"Relu", Activation<DirectActivation<MapOp::kRelu>>},
      {"Selu", Activation<Selu>},
      {"Sigmoid", Activation<DirectActivation<MapOp::kSigmoid>>},
      {"Softmax", LowerSoftmax<false>},
      {"Softplus", Activation<DirectActivation<MapOp::kSoftplus>>},
      {"Softsign", Activation<Softsign>},
      {"Swish", Activation<Swish>},
      {"Tanh", Activation<DirectActivation<MapOp::kTanh>>},
      {"ThresholdedRelu", Activation<ThresholdedRelu>},
  };
}

}  // namespace larder::graph
