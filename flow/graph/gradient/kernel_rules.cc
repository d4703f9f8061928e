#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flow/graph/gradient/rules.h"
#include "flow/graph/import/training_mode.h"
#include "flow/graph/lowering/window.h"

namespace larder::graph {
namespace {

// Kernels work along their second axis.
Value Sum(Value x) { return Reduce(ReduceOp::kSum, x, {1}); }
Value Mean(Value x) { return Reduce(ReduceOp::kMean, x, {1}); }
Value Reversed(Value x) { return Slice(x, 1, x.shape()[1] - 1, x.shape()[1], -1); }

// 1 where `a` and `b` are equal, and 0 elsewhere.
Value Matches(Value a, Value b) { return Cast(Equal(a, b), a.type()); }
Value Zeros(Value x) { return Matches(x, Scalar(x, 0)); }
Value WithoutZeros(Value x) { return Select(IsZero(x), Scalar(x, 1), x); }

// The product of all factors except `x`. `product` is the product of the nonzero factors, and
// `zeros` is the number of zero factors.
Value OtherFactors(Value x, Value product, Value zeros) {
  return Where(Equal(zeros, Zeros(x)), product / WithoutZeros(x));
}

bool IsFlipOf(Value b, Value a) {
  const auto* transpose = b.node().As<TransposeOp>();
  return transpose != nullptr && b.input(0) == a &&
         transpose->order == Flipped(a).node().As<TransposeOp>()->order;
}

std::optional<Value> ProductGradient(Value y, Value g, int input) {
  const Value a = y.input(0);
  const Value b = y.input(1);
  // Dot interactions multiply a matrix by its own transpose, and one product then serves for both.
  if (!a.node().Is<TransposeOp>() && IsFlipOf(b, a))
    return input == 0 ? std::optional(MatMul(g + Flipped(g), a)) : std::nullopt;
  return input == 0 ? MatMul(g, Flipped(b)) : RightOperandGradient(y, g);
}

Value ReduceGradient(ReduceOp op, Value x, Value y, Value g) {
  switch (op) {
    case ReduceOp::kSum:
      return BroadcastTo(g, x.shape());
    case ReduceOp::kMean:
      return BroadcastTo(g / Cast(SizeScalar(g.builder(), x.shape()[1]), g.type()), x.shape());
    case ReduceOp::kProduct:
      return g * OtherFactors(x, Reduce(op, WithoutZeros(x), {1}), Sum(Zeros(x)));
    default: {
      const Value winners = Matches(x, y);
      return winners * (g / Sum(winners));
    }
  }
}

Value NormalizeGradient(float epsilon, Value y, Value g) {
  const Value deviation = y.input(0) - Mean(y.input(0));
  return (g - Mean(g) - y * Mean(g * y)) /
         Map(MapOp::kSqrt, {Mean(deviation * deviation) + epsilon});
}

// Exporters gather from transposed views. Scattering in the order in which the data lies leaves its
// gradient in that order too, where the next kernel reads it without long strides.
Value GatherGradient(int axis, Value y, Value g) {
  const Value data = y.input(0);
  const Dims strides = WindowOf(data).layout.strides();
  const auto lies_outside = [&](int other) {
    return other < axis || (strides[axis] != 0 && strides[axis].constant().has_value() &&
                            strides[other].constant() > strides[axis].constant());
  };
  std::vector<int> order(data.rank());
  std::iota(order.begin(), order.end(), 0);
  const auto inner = std::ranges::stable_partition(order, lies_outside);
  const auto place = static_cast<int>(inner.begin() - order.begin());

  const auto lines = [&](Value x) { return GroupAxes(Transpose(x, order), place, place + 1); };
  const Value zeros = Filled(g, data.shape(), 0);
  const Value sums = Scatter(ScatterOp::kAdd, lines(zeros), lines(y.input(1)), lines(g));
  return Untransposed(Reshape(sums, Transpose(zeros, order).shape()), order);
}

Value ScatterGradient(ScatterOp op, Value y, Value g, int input) {
  const Value data = y.input(0);
  const Value indices = y.input(1);
  const Value updates = y.input(2);
  // For each element of the input, the element of `x` at the position that it was scattered to.
  const auto at_input = [&](Value x) { return input == 0 ? x : TakeAlongAxis(x, indices, 1); };
  switch (op) {
    case ScatterOp::kAdd:
      return at_input(g);
    case ScatterOp::kReplace: {
      if (input == 0) return Scatter(op, g, indices, Filled(g, updates.shape(), 0));
      const Value turns = Positions(g.builder(), updates.shape(), 1);
      const Value last_turns = Scatter(op, Filled(turns, data.shape(), 0), indices, turns);
      return Where(Equal(at_input(last_turns), turns), at_input(g));
    }
    case ScatterOp::kMultiply: {
      const Value product = Scatter(op, WithoutZeros(data), indices, WithoutZeros(updates));
      const Value zeros = Scatter(ScatterOp::kAdd, Zeros(data), indices, Zeros(updates));
      return at_input(g) * OtherFactors(y.input(input), at_input(product), at_input(zeros));
    }
    default: {
      const Value winners = Scatter(ScatterOp::kAdd, Matches(data, y), indices,
                                    Matches(updates, TakeAlongAxis(y, indices, 1)));
      return Matches(y.input(input), at_input(y)) * at_input(g / winners);
    }
  }
}

}  // namespace

Value RightOperandGradient(Value y, Value g) {
  const Value a = y.input(0);
  if (y.rank() == 2 && y.input(1).node().Is<TransposeOp>()) return Flipped(MatMul(Flipped(g), a));
  return MatMul(Flipped(a), g);
}

std::optional<Value> KernelGradient(Value y, Value g, int input) {
  const Node& node = y.node();
  if (node.Is<MatMulSpec>()) return ProductGradient(y, g, input);
  if (const auto* reduce = node.As<ReduceSpec>())
    return ReduceGradient(reduce->op, y.input(0), Unsqueeze(y, 1), Unsqueeze(g, 1));
  if (const auto* softmax = node.As<SoftmaxSpec>())
    return softmax->log ? g - Map(MapOp::kExp, {y}) * Sum(g) : y * (g - Sum(g * y));
  if (const auto* normalize = node.As<NormalizeSpec>();
      normalize != nullptr && *normalize == NormalizeSpec{normalize->epsilon})
    return NormalizeGradient(normalize->epsilon, y, g);
  if (const auto* gather = node.As<GatherSpec>()) return GatherGradient(gather->axis, y, g);
  if (const auto* scatter = node.As<ScatterSpec>())
    return ScatterGradient(scatter->op, y, g, input);
  if (node.Is<CumSumSpec>()) return Reversed(CumSum(Reversed(g), 1));
  y.builder().Fail(absl::UnimplementedError(
      node.Is<RecurrentSpec>()
          ? kRecurrentCellRefusal
          : absl::StrCat(NameOf(node.As<KernelOp>()->spec), " has no gradient")));
  return std::nullopt;
}

}  // namespace larder::graph
