// Operators that reduce, search or sum up along axes.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

using Axes = absl::Span<const int>;

template <ReduceOp Op>
Value Plain(Value x, Axes axes) {
  return Reduce(Op, x, axes);
}

Value Sum(Value x, Axes axes) { return Reduce(ReduceOp::kSum, x, axes); }

Value AsReal(Value x) {
  if (!IsFloatingPoint(x.type())) return Cast(x, DType::kFloat64);
  return IsComputeType(x.type()) ? x : Cast(x, DType::kFloat32);
}

Value L1(Value x, Axes axes) { return Sum(Map(MapOp::kAbs, {x}), axes); }

Value SumSquare(Value x, Axes axes) { return Sum(x * x, axes); }

Value L2(Value x, Axes axes) { return Map(MapOp::kSqrt, {SumSquare(AsReal(x), axes)}); }

Value LogSum(Value x, Axes axes) { return Map(MapOp::kLog, {Sum(AsReal(x), axes)}); }

Value LogSumExp(Value x, Axes axes) {
  x = AsReal(x);
  const Value peak = Reduce(ReduceOp::kMax, x, axes);
  const Value zero = Scalar(x, 0);
  const Value shift = Select(Equal(peak - peak, zero), peak, zero);  // Zero unless finite.
  return LogSum(Map(MapOp::kExp, {x - shift}), axes) + shift;
}

Value DropAxesUnlessKept(RuleCall& call, Value reduced, Axes axes) {
  if (call.Flag("keepdims", true)) return reduced;
  for (const int axis : std::views::reverse(axes)) reduced = Squeeze(reduced, axis);
  return reduced;
}

template <Value (*Function)(Value, Axes)>
Lowered Reduction(RuleCall& call) {
  const Value x = call.input(0);
  std::vector<int> axes;
  if (call.HasList(1, "axes")) {
    LARDER_ASSIGN_OR_RETURN(axes, call.Axes(1, x.rank()));
    std::ranges::sort(axes);
  }
  if (!call.Flag("noop_with_empty_axes") && axes.empty()) {
    axes.resize(x.rank());
    std::iota(axes.begin(), axes.end(), 0);
  }
  return DropAxesUnlessKept(call, Cast(Function(x, axes), x.type()), axes);
}

template <ReduceOp First, ReduceOp Last>
Lowered Search(RuleCall& call) {
  const Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  const ReduceOp op = call.Flag("select_last_index") ? Last : First;
  return DropAxesUnlessKept(call, Reduce(op, x, {axis}), {axis});
}

Lowered LowerTopK(RuleCall& call) {
  const Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), -1));
  LARDER_ASSIGN_OR_RETURN(const Dim k, call.Size(1, "k"));
  // The result is always sorted, which is also valid if no order is requested.
  call.Ignore("sorted");
  const Value positions = TopK(x, axis, k, !call.Flag("largest", true));
  call.SetOutput(1, positions);
  return TakeAlongAxis(x, positions, axis);
}

// Shifts the elements one position along `axis`, and fills the first position with zero.
Value Delayed(Value x, int axis) {
  Dims first = x.shape();
  first[axis] = Min(1, x.shape()[axis]);
  return Concat(
      {BroadcastTo(Scalar(x, 0), first), Slice(x, axis, 0, x.shape()[axis] - first[axis])}, axis);
}

Lowered LowerCumSum(RuleCall& call) {
  Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const std::vector<int> axes, call.Axes(1, x.rank()));
  if (axes.size() != 1) return absl::InvalidArgumentError("'axis' is not one number");
  const int axis = axes[0];
  const Dim length = x.shape()[axis];
  const bool reverse = call.Flag("reverse");
  const auto oriented = [&](Value y) {
    return reverse ? Slice(y, axis, length - 1, length, -1) : y;
  };
  x = CumSum(oriented(x), axis);
  return oriented(call.Flag("exclusive") ? Delayed(x, axis) : x);
}

}  // namespace

Rules ReductionRules() {
  using enum ReduceOp;
  return {
      {"ArgMax", Search<kFirstArgMax, kLastArgMax>},
      {"ArgMin", Search<kFirstArgMin, kLastArgMin>},
      {"CumSum", LowerCumSum, 2},
      {"ReduceL1", Reduction<L1>, 1, 1},
      {"ReduceL2", Reduction<L2>, 1, 1},
      {"ReduceLogSum", Reduction<LogSum>, 1, 1},
      {"ReduceLogSumExp", Reduction<LogSumExp>, 1, 1},
      {"ReduceMax", Reduction<Plain<kMax>>, 1, 1},
      {"ReduceMean", Reduction<Plain<kMean>>, 1, 1},
      {"ReduceMin", Reduction<Plain<kMin>>, 1, 1},
      {"ReduceProd", Reduction<Plain<kProduct>>, 1, 1},
      {"ReduceSum", Reduction<Sum>, 1, 1},
      {"ReduceSumSquare", Reduction<SumSquare>, 1, 1},
      {"TopK", LowerTopK, 1, 1},
  };
}

}  // namespace larder::graph
