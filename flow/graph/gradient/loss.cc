#include "flow/graph/gradient/loss.h"

#include <cstdint>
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

// The value whose elements `x` passes on in the same order.
Value SourceOf(Value x) {
  while (x.node().Is<ReshapeOp>() || (IsCast(x) && IsFloatingPoint(x.input(0).type())))
    x = x.input(0);
  return x;
}

// One of the columns of a value that has `count` elements in each row.
struct Column {
  Value Read() const { return AsFloats(Slice(Reshape(of, {rows, count}), 1, index, 1)); }

  Value of;
  Dim rows;
  int64_t index;
  int64_t count;
};

// A model with several tasks often joins their scores, so the search for the sigmoid goes on in the
// part of a concatenation that holds the column.
std::optional<Value> LogitOf(Column column) {
  const Value x = SourceOf(column.of);
  if (const auto* map = x.node().As<MapSpec>(); map && map->steps.front().op == kSigmoid) {
    column.of = x.input(0);
    return column.Read();
  }
  const auto* concat = x.node().As<ConcatOp>();
  if (concat == nullptr ||
      Product(absl::MakeConstSpan(x.shape()).first(concat->axis)) != column.rows)
    return std::nullopt;
  for (int i = 0; i < std::ssize(x.node().inputs); ++i) {
    const Value part = x.input(i);
    const auto width = Product(absl::MakeConstSpan(part.shape()).subspan(concat->axis)).constant();
    if (!width.has_value()) break;
    if (column.index < *width) return LogitOf({part, column.rows, column.index, *width});
    column.index -= *width;
  }
  return std::nullopt;
}

LossTerms BinaryCrossEntropy(const Column& column, Value labels, Value shares) {
  const Value scores = column.Read();
  const Value one = Scalar(scores, 1);
  if (const std::optional<Value> logits = LogitOf(column)) {
    const Value losses = labels * Map(kSoftplus, {Map(kNeg, {*logits})}) +
                         (one - labels) * Map(kSoftplus, {*logits});
    return {scores, losses, *logits, (Map(kSigmoid, {*logits}) - labels) * shares};
  }
  const auto surprise = [&](Value probabilities) {
    return Map(kNeg, {Map(kMax, {Map(kLog, {probabilities}), Scalar(one, kLowestLogarithm)})});
  };
  const Value variances = Map(kMax, {scores * (one - scores), Scalar(one, kLeastVariance)});
  return {scores, labels * surprise(scores) + (one - labels) * surprise(one - scores), scores,
          (scores - labels) / variances * shares};
}

LossTerms SoftmaxCrossEntropy(Value output, Value labels, Value shares) {
  const Dims shape = {labels.shape()[0], Product(absl::MakeConstSpan(output.shape()).subspan(1))};
  if (const Value x = SourceOf(output);
      x.node().Is<SoftmaxSpec>() && x.shape() == Dims{shape[0], shape[1], 1}) {
    output = x.input(0);
  }
  const Value logits = Cast(Reshape(output, shape), DType::kFloat32);
  const auto floats = [](Value x) { return Cast(x, DType::kFloat32); };
  const auto sum = [](Value x) { return Reduce(ReduceOp::kSum, x, {1}); };
  const Value is_right = Equal(floats(Positions(output.builder(), shape, 1)), Unsqueeze(labels, 1));
  const Value logarithms = Softmax(logits, 1, /*log=*/true);
  // A candidate with an equal logit counts as ahead, so that a constant model ranks last.
  const Value is_ahead = Not(Less(logits, sum(Where(is_right, logits))));
  const Value ranks = sum(floats(is_ahead)) * sum(floats(is_right));
  const Value errors = Map(kExp, {logarithms}) - floats(is_right);
  return {Flatten(ranks), Map(kNeg, {Flatten(sum(Where(is_right, logarithms)))}), Flatten(logits),
          Flatten(errors * Unsqueeze(shares, 1))};
}

}  // namespace

bool IsLossOfBatch(const TaskScores& task, const Node& output) {
  return task.loss == Loss::kModel && Product(output.shape) == 1;
}

LossTerms AddLoss(const TaskScores& task, Value output, Value labels, Value shares) {
  const Column column = {output, labels.shape()[0], task.column, task.columns};
  if (task.loss == Loss::kBinaryCrossEntropy) return BinaryCrossEntropy(column, labels, shares);
  if (task.is_in_batch)
    labels = Cast(Positions(output.builder(), labels.shape(), 0), labels.type());
  if (task.loss == Loss::kSoftmax) return SoftmaxCrossEntropy(output, labels, shares);
  if (IsLossOfBatch(task, output.node())) {
    const Value loss = AsFloats(output);
    const Value each = BroadcastTo(loss, shares.shape());
    return {each, each, loss, Reduce(ReduceOp::kSum, shares, {0})};
  }
  const Value scores = column.Read();
  if (task.loss == Loss::kModel) return {scores, scores, scores, shares};
  const Value errors = scores - labels;
  return {scores, errors * errors, scores, errors * 2 * shares};
}

}  // namespace larder::graph
