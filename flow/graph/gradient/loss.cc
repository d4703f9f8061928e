#include "flow/graph/gradient/loss.h"

#include <optional>

#include "flow/graph/gradient/rules.h"

namespace larder::graph {
namespace {

using enum MapOp;

// As in PyTorch's BCELoss, these limits keep the loss and its gradient finite for a probability of
// exactly 0 or 1.
constexpr double kLowestLogarithm = -100;
constexpr double kLeastVariance = 1e-12;

Value AsFloats(Value x) { return Cast(Flatten(x), DType::kFloat32); }

std::optional<Value> LogitOf(Value x) {
  while (x.node().Is<ReshapeOp>() || (IsCast(x) && IsFloatingPoint(x.input(0).type())))
    x = x.input(0);
  const auto* map = x.node().As<MapSpec>();
  if (map == nullptr || map->steps.front().op != kSigmoid) return std::nullopt;
  return AsFloats(x.input(0));
}

}  // namespace

LossTerms AddLoss(Loss loss, Value output, Value labels) {
  const Value scores = AsFloats(output);
  const Value rows = Cast(SizeScalar(output.builder(), labels.shape()[0]), DType::kFloat32);
  const Value errors = scores - labels;
  if (loss == Loss::kMeanSquaredError) return {scores, errors * errors, scores, errors * 2 / rows};

  const Value one = Scalar(scores, 1);
  if (const std::optional<Value> logits = LogitOf(output)) {
    const Value losses = labels * Map(kSoftplus, {Map(kNeg, {*logits})}) +
                         (one - labels) * Map(kSoftplus, {*logits});
    return {scores, losses, *logits, (Map(kSigmoid, {*logits}) - labels) / rows};
  }
  const auto surprise = [&](Value probabilities) {
    return Map(kNeg, {Map(kMax, {Map(kLog, {probabilities}), Scalar(one, kLowestLogarithm)})});
  };
  const Value variances = Map(kMax, {scores * (one - scores), Scalar(one, kLeastVariance)});
  return {scores, labels * surprise(scores) + (one - labels) * surprise(one - scores), scores,
          errors / variances / rows};
}

}  // namespace larder::graph
