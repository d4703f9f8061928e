// The rules for a model that computes its own loss: ONNX's loss operators, which PyTorch's
// cross_entropy and nll_loss export as, and the logarithm of a sigmoid.

#include <cstdint>
#include <optional>
#include <string>

#include "flow/graph/import/rules/rule.h"
#include "flow/graph/import/rules/rule_table.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

// `logarithms` is [rows, classes, ...]. Input 1 has the targets, and input 2 any weights of
// classes.
Lowered NegativeLogLikelihood(RuleCall& call, Value logarithms) {
  const std::string reduction = call.Text("reduction", "mean");
  if (reduction != "mean" && reduction != "sum" && reduction != "none")
    return absl::InvalidArgumentError("'reduction' is not mean, sum or none");
  Dims shape = logarithms.shape();
  const Dim classes = shape[1];
  shape.erase(shape.begin() + 1);
  if (call.input(1).rank() != std::ssize(shape))
    return absl::InvalidArgumentError("the targets do not have one axis fewer than the scores");
  const Value given = Cast(RequireShape(call.input(1), shape, "the targets"), DType::kInt64);

  // A negative target is an error, and must not count from the end.
  Value targets = Select(Less(given, Scalar(given, 0)), SizeScalar(call.builder(), classes), given);
  Value counts = BroadcastTo(Scalar(call.builder(), DType::kBool, 1), shape);
  if (const std::optional<int64_t> ignored = call.Find<int64_t>("ignore_index")) {
    counts = Not(Equal(given, SizeScalar(call.builder(), *ignored)));
    targets = Select(counts, targets, Scalar(given, 0));
  }
  const Value zero = Scalar(logarithms, 0);
  const std::optional<Value> of_classes = call.optional_input(2);
  const Value weights =
      Select(counts, of_classes ? Take(*of_classes, targets, 0) : Scalar(zero, 1), zero);
  const Value chosen = Squeeze(TakeAlongAxis(logarithms, Unsqueeze(targets, 1), 1), 1);
  const Value losses = Select(counts, Map(MapOp::kNeg, {chosen}), zero) * weights;
  if (reduction == "none") return losses;
  const auto total = [](Value x) { return Reshape(Reduce(ReduceOp::kSum, Flatten(x), {0}), {}); };
  return reduction == "sum" ? total(losses) : total(losses) / total(weights);
}

template <bool TakesLogits>
Lowered LowerLoss(RuleCall& call) {
  const Value scores = call.input(0);
  if (scores.rank() < 2) return absl::InvalidArgumentError("the scores have no axis of classes");
  if (!TakesLogits) return NegativeLogLikelihood(call, scores);
  const Value logarithms = Softmax(scores, 1, /*log=*/true);
  call.SetOutput(1, logarithms);
  return NegativeLogLikelihood(call, logarithms);
}

bool IsMapOf(Value x, MapOp op) {
  const auto* map = x.node().As<MapSpec>();
  return map != nullptr && map->steps.size() == 1 && map->steps[0].op == op;
}

// PyTorch's stable logsigmoid and binary_cross_entropy_with_logits export as log(sigmoid(x)) and
// log(1 - sigmoid(x)), which are infinite for a confident row.
Lowered LowerLogOfSigmoid(RuleCall& call) {
  const Value x = call.input(0);
  const auto minus_softplus = [](Value y) {
    return Map(MapOp::kNeg, {Map(MapOp::kSoftplus, {y})});
  };
  if (IsMapOf(x, MapOp::kSigmoid)) return minus_softplus(Map(MapOp::kNeg, {x.input(0)}));
  if (IsMapOf(x, MapOp::kSub) && x.node().inputs.size() == 2 &&
      IsMapOf(x.input(1), MapOp::kSigmoid) && call.evaluator().Number(x.input(0)) == 1) {
    return minus_softplus(x.input(1).input(0));
  }
  return LowerAs(call, "Log");
}

}  // namespace

Rules LossRules() {
  return {
      {"Log", LowerLogOfSigmoid},
      Widened({"NegativeLogLikelihoodLoss", LowerLoss<false>, 2, 1}),
      Widened({"SoftmaxCrossEntropyLoss", LowerLoss<true>, 2, 1}),
  };
}

}  // namespace larder::graph
