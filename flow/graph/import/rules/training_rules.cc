// The rules of an import for training (see training_mode.h), which take precedence there over the
// ordinary rules of the same operators.

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/graph/import/rules/noise.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/import/rules/rule_table.h"
#include "flow/graph/import/training_state.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

TrainingState& StateOf(RuleCall& call) { return *call.scope().training(); }

// The stream of a node that draws random numbers, or nothing in evaluation. The node's own seed is
// ignored, since it would give the same numbers in every step.
std::optional<NoiseStream> NextStream(RuleCall& call) {
  call.Ignore("seed");
  TrainingState& state = StateOf(call);
  state.is_training_file = true;
  if (!state.noise_key.has_value()) return std::nullopt;
  return NoiseStream{*state.noise_key, state.draws++};
}

// PyTorch's TorchScript exporter leaves out `training_mode` for the dropout inside
// scaled_dot_product_attention. A step's graph is made only of a file in training mode.
bool IsAttentionDropout(RuleCall& call) {
  Value x = WithoutReshape(call.input(0));
  while (IsCast(x)) x = WithoutReshape(x.input(0));
  return StateOf(call).is_step && call.optional_input(1).has_value() && x.node().Is<SoftmaxSpec>();
}

Lowered LowerTrainingDropout(RuleCall& call) {
  const std::optional<Value> mode = call.optional_input(2);
  if (mode.has_value() ? call.evaluator().Number(*mode) == 0 : !IsAttentionDropout(call))
    return LowerAs(call, "Dropout");
  const std::optional<Value> given = call.optional_input(1);
  const std::optional<double> ratio = given.has_value() ? call.evaluator().Number(*given) : 0.5;
  if (!ratio.has_value()) return absl::UnimplementedError("'ratio' is not known until run time");
  if (!(*ratio >= 0 && *ratio < 1)) return absl::InvalidArgumentError("'ratio' is not in [0, 1)");
  if (mode.has_value() && !call.evaluator().Number(*mode).has_value())
    return absl::UnimplementedError("'training_mode' is not known until run time");

  const Value x = call.input(0);
  const std::optional<NoiseStream> stream = NextStream(call);
  if (!stream.has_value() || *ratio == 0) {
    call.SetOutput(1, BroadcastTo(Scalar(call.builder(), DType::kBool, 1), x.shape()));
    return x;
  }
  const Value keeps = KeepMask(*stream, x.shape(), *ratio);
  call.SetOutput(1, keeps);
  return Select(keeps, x * (1 / (1 - *ratio)), Scalar(x, 0));
}

// Moves the running statistic in input `index` towards `observed`, by `rate`, and gives the result
// as the output that ONNX has for it.
void UpdateStatistic(RuleCall& call, int index, Value observed, Value rate) {
  const Value weight = call.input(index);
  std::map<NodeId, Value>& statistics = StateOf(call).statistics;
  const auto earlier = statistics.find(weight.id());
  const Value old = Cast(earlier == statistics.end() ? weight : earlier->second, observed.type());
  const Value updated = Cast(old + (Reshape(observed, old.shape()) - old) * rate, weight.type());
  if (weight.node().Is<WeightOp>()) statistics.insert_or_assign(weight.id(), updated);
  call.SetOutput(index - 2, updated);
}

Lowered LowerTrainingBatchNormalization(RuleCall& call) {
  TrainingState& state = StateOf(call);
  // Before opset 14, the further outputs alone show the mode.
  if (!call.Flag("training_mode", call.opset() < 14 && call.Wants(1))) {
    // For a layer that keeps no running statistics, the dynamo exporter computes the batch's
    // itself.
    state.uses_batch_statistics |= !call.input(3).node().constant;
    return LowerAs(call, "BatchNormalization");
  }
  if (call.input(0).rank() < 2 || !call.Flag("spatial", true))
    return absl::UnimplementedError("only statistics per channel are supported");
  state.is_training_file = state.uses_batch_statistics = true;
  const float epsilon = call.Float("epsilon", 1e-5F);
  const double rate = 1.0 - call.Float("momentum", 0.9F);
  if (!state.is_step) {
    for (int output = 1; output <= 4; ++output) call.SetOutput(output, call.input(4 - output % 2));
    return ApplyOperator(call, "BatchNormalization", call.tensors(), {{"epsilon", epsilon}});
  }

  const DType type = call.input(0).type();
  const Value x = Cast(call.input(0), type == DType::kFloat64 ? type : DType::kFloat32);
  std::vector<int> axes = {0};
  Dim count = x.shape()[0];
  for (int axis = 2; axis < x.rank(); ++axis) {
    axes.push_back(axis);
    count = count * x.shape()[axis];
  }
  const Value mean = Reduce(ReduceOp::kMean, x, axes);
  const Value deviation = x - mean;
  const Value variance = Reduce(ReduceOp::kMean, deviation * deviation, axes);

  const auto number = [&](const Dim& size) {
    return Cast(SizeScalar(call.builder(), size), x.type());
  };
  UpdateStatistic(call, 3, mean, Scalar(x, rate));
  UpdateStatistic(call, 4, variance * (number(count) / number(Max(count - 1, 1))),
                  number(IsLess(1, count)) * rate);
  call.SetOutput(3, Cast(Flatten(mean), type));
  call.SetOutput(4, Cast(Flatten(variance), type));

  const auto parameter = [&](int index) {
    return Reshape(Cast(call.input(index), x.type()), mean.shape());
  };
  const Value scale = parameter(1) / Map(MapOp::kSqrt, {variance + epsilon});
  return Cast(deviation * scale + parameter(2), type);
}

// The type and shape of a random operator's result, which has them from its input if it has one.
absl::StatusOr<std::pair<DType, Dims>> RandomResultOf(RuleCall& call) {
  const std::optional<Value> like = call.optional_input(0);
  const DType usual = like.has_value() ? like->type() : DType::kFloat32;
  const std::optional<DType> type = DTypeFromNumber(call.Int("dtype", static_cast<int64_t>(usual)));
  if (!type.has_value()) return absl::UnimplementedError("the element type is not supported");
  if (like.has_value()) return std::pair(*type, like->shape());
  LARDER_ASSIGN_OR_RETURN(Dims shape, call.Sizes(0, "shape"));
  return std::pair(*type, std::move(shape));
}

Lowered LowerRandomUniform(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const auto result, RandomResultOf(call));
  const auto& [type, shape] = result;
  const float low = call.Float("low", 0);
  const float high = call.Float("high", 1);
  if (const std::optional<NoiseStream> stream = NextStream(call))
    return Cast(UniformNoise(*stream, shape) * (high - low) + low, type);
  const Value mean = BroadcastTo(Scalar(call.builder(), type, (low + high) / 2), shape);
  StateOf(call).uniform_bounds.emplace(mean.id(), std::pair(low, high));
  return mean;
}

Lowered LowerRandomNormal(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const auto result, RandomResultOf(call));
  const auto& [type, shape] = result;
  const float mean = call.Float("mean", 0);
  const float scale = call.Float("scale", 1);
  if (const std::optional<NoiseStream> stream = NextStream(call))
    return Cast(NormalNoise(*stream, shape) * scale + mean, type);
  return BroadcastTo(Scalar(call.builder(), type, mean), shape);
}

// What stands in evaluation for a mask of `type` whose elements are 1 with the `probability`.
Value ExpectedMask(Value probability, DType type) {
  if (!IsFloatingPoint(type)) return Cast(Less(Scalar(probability, 0.5), probability), type);
  return Cast(probability, type);
}

Lowered LowerBernoulli(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const auto result, RandomResultOf(call));
  const auto& [type, shape] = result;
  const Value probability = Cast(call.input(0), DType::kFloat32);
  if (const std::optional<NoiseStream> stream = NextStream(call))
    return Cast(Less(UniformNoise(*stream, shape), probability), type);
  return ExpectedMask(probability, type);
}

// The dynamo exporter writes the dropout of whole channels as Cast(Less(uniform, keep)) / keep. The
// next two rules replace such a mask by its probability in evaluation, which turns the dropout off.
template <bool FirstIsSmaller>
Lowered LowerComparisonOfNoise(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Value holds, LowerAs(call, call.op()));
  TrainingState& state = StateOf(call);
  for (const int side : {0, 1}) {
    const auto bounds = state.uniform_bounds.find(call.input(side).id());
    if (bounds == state.uniform_bounds.end()) continue;
    const auto [low, high] = bounds->second;
    const Value threshold = Cast(call.input(1 - side), DType::kFloat32);
    const Value room =
        (side == 0) == FirstIsSmaller ? threshold + -low : Scalar(threshold, high) - threshold;
    const Value share = Map(MapOp::kMax, {room * (1 / (high - low)), Scalar(room, 0)});
    state.probabilities.emplace(
        holds.id(), BroadcastTo(Map(MapOp::kMin, {share, Scalar(room, 1)}), holds.shape()));
  }
  return holds;
}

Lowered LowerCastOfNoise(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Value cast, LowerAs(call, call.op()));
  TrainingState& state = StateOf(call);
  const auto probability = state.probabilities.find(call.input(0).id());
  if (probability == state.probabilities.end()) return cast;
  const Value mask = ExpectedMask(probability->second, cast.type());
  state.masks.insert(mask.id());
  return mask;
}

// Alpha dropout adds to its mask. It also rescales what it keeps, so its mean is not its input.
Lowered LowerAddOfNoise(RuleCall& call) {
  if (StateOf(call).masks.contains(call.input(0).id())) {
    return absl::UnimplementedError(
        "it adds to a random mask, as alpha dropout does, which cannot be turned off for "
        "evaluation");
  }
  return LowerAs(call, "Add");
}

}  // namespace

Rules TrainingRules() {
  return {
      {"Add", LowerAddOfNoise, 2},
      {"BatchNormalization", LowerTrainingBatchNormalization, 5},
      {"Bernoulli", LowerBernoulli},
      {"Cast", LowerCastOfNoise},
      {"CastLike", LowerCastOfNoise, 2},
      {"Dropout", LowerTrainingDropout, 1, 2},
      {"Greater", LowerComparisonOfNoise<false>, 2},
      {"GreaterOrEqual", LowerComparisonOfNoise<false>, 2},
      {"Less", LowerComparisonOfNoise<true>, 2},
      {"LessOrEqual", LowerComparisonOfNoise<true>, 2},
      {"RandomNormal", LowerRandomNormal, 0},
      {"RandomNormalLike", LowerRandomNormal},
      {"RandomUniform", LowerRandomUniform, 0},
      {"RandomUniformLike", LowerRandomUniform},
  };
}

}  // namespace larder::graph
