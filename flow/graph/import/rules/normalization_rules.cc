// Normalisation layers.

#include <numeric>

#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

Value Sqrt(Value x) { return Map(MapOp::kSqrt, {x}); }

Value AtLeastFloat32(Value x) { return x.type() == DType::kFloat64 ? x : Cast(x, DType::kFloat32); }

Value MeanFrom(int axis, Value x) {
  std::vector<int> axes(x.rank() - axis);
  std::iota(axes.begin(), axes.end(), axis);
  return Reduce(ReduceOp::kMean, x, axes);
}

// Lowered to a multiplication and an addition, both of which a preceding dense layer can absorb.
Lowered LowerBatchNormalization(RuleCall& call) {
  call.Ignore("momentum");
  if (call.Flag("training_mode") || !call.Flag("spatial", true)) {
    return absl::UnimplementedError("only inference with statistics per channel is supported");
  }
  const Value x = AtLeastFloat32(call.input(0));
  Dims per_channel(std::max(x.rank() - 1, 1), 1);
  if (x.rank() > 1) per_channel[0] = x.shape()[1];
  const auto parameter = [&](int index) {
    return Reshape(Cast(call.input(index), x.type()), per_channel);
  };
  const Value scale = parameter(1) / Sqrt(parameter(4) + call.Float("epsilon", kDefaultEpsilon));
  return Cast(x * scale + (parameter(2) - parameter(3) * scale), call.input(0).type());
}

Lowered LowerLayerNormalization(RuleCall& call) {
  const Value x = AtLeastFloat32(call.input(0));
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), -1));
  if (call.Int("stash_type", 1) != 1) return absl::UnimplementedError("statistics must be float32");
  const float epsilon = call.Float("epsilon", kDefaultEpsilon);
  if (call.Wants(1) || call.Wants(2)) {
    const Value mean = MeanFrom(axis, x);
    const Value deviation = x - mean;
    call.SetOutput(1, mean);
    call.SetOutput(2, Scalar(x, 1) / Sqrt(MeanFrom(axis, deviation * deviation) + epsilon));
  }
  const auto stretched = [&](Value parameter) {
    return BroadcastTo(Cast(parameter, x.type()), x.shape());
  };
  Value y = Normalize(x, axis, epsilon) * stretched(call.input(1));
  if (const std::optional<Value> bias = call.optional_input(2)) y = y + stretched(*bias);
  return Cast(y, call.input(0).type());
}

Lowered LowerRMSNormalization(RuleCall& call) {
  call.Ignore("stash_type");
  const Value x = AtLeastFloat32(call.input(0));
  const Value scale = call.input(1);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), -1));
  const Value root = Sqrt(MeanFrom(axis, x * x) + call.Float("epsilon", kDefaultEpsilon));
  return Cast(x / root, scale.type()) * BroadcastTo(scale, x.shape());
}

Lowered LowerLpNormalization(RuleCall& call) {
  const Value x = AtLeastFloat32(call.input(0));
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), -1));
  const int64_t order = call.Int("p", 2);
  if (order != 1 && order != 2) return absl::InvalidArgumentError("'p' is neither 1 nor 2");
  const Value sum = Reduce(ReduceOp::kSum, order == 1 ? Map(MapOp::kAbs, {x}) : x * x, {axis});
  const Value norm = order == 1 ? sum : Sqrt(sum);
  const Value zero = Scalar(x, 0);
  return Cast(Select(Equal(norm, zero), zero, x / norm), call.input(0).type());
}

}  // namespace

Rules NormalizationRules() {
  return {
      {"BatchNormalization", LowerBatchNormalization, 5},
      {"LayerNormalization", LowerLayerNormalization, 2, 1},
      {"LpNormalization", LowerLpNormalization},
      {"RMSNormalization", LowerRMSNormalization, 2},
  };
}

}  // namespace larder::graph
