// Operators whose results follow from shapes and positions.

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/program/size_math.h"

namespace larder::graph {
namespace {

Lowered LowerShape(RuleCall& call) {
  const Value x = call.input(0);
  const auto position = [&](std::string_view name, int64_t absent) {
    const int64_t given = call.Int(name, absent);
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  const int64_t start = position("start", 0);
  const int64_t end = std::max(start, position("end", x.rank()));
  return Sizes(call.builder(), {x.shape().begin() + start, x.shape().begin() + end}, {end - start});
}

Lowered LowerSize(RuleCall& call) {
  return SizeScalar(call.builder(), call.input(0).element_count());
}

Lowered LowerConstantOfShape(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Dims shape, call.Sizes(0, "shape"));
  LARDER_ASSIGN_OR_RETURN(const std::optional<Value> filler, call.TensorAttribute("value"));
  return BroadcastTo(
      filler.has_value() ? Reshape(*filler, {}) : Scalar(call.builder(), DType::kFloat32, 0),
      shape);
}

// The float that `x` was cast to an integer from. Such a cast is Select(Equal(f, f), cast, other).
std::optional<Value> FloatBehind(Value x) {
  const auto is = [](Value y, MapOp op) {
    const auto* map = y.node().As<MapSpec>();
    return map != nullptr && map->steps.size() == 1 && map->steps[0].op == op;
  };
  if (!is(x, MapOp::kSelect) || !is(x.input(0), MapOp::kEqual) || !IsCast(x.input(1)))
    return std::nullopt;
  const Value number = x.input(1).input(0);
  const auto is_number = [&](NodeId input) { return input == number.id(); };
  if (number.type() != DType::kFloat32 || !std::ranges::all_of(x.input(0).node().inputs, is_number))
    return std::nullopt;
  return number;
}

// The integer in `x`, which may be a float, as the length in `arange(length, dtype=float32)` is.
std::optional<Dim> WholeNumberIn(Value x, Evaluator& evaluator) {
  if (x.element_count() != 1) return std::nullopt;
  // Without its optimiser, PyTorch's exporter writes whole numbers as floats that it then casts.
  x = FloatBehind(x).value_or(x);
  if (x.type() == DType::kFloat32) {
    if (const std::optional<double> number = evaluator.Number(x)) {
      const bool whole = std::abs(*number) <= 0x1p24 && *number == std::trunc(*number);
      return whole ? std::optional<Dim>(static_cast<int64_t>(*number)) : std::nullopt;
    }
    x = WithoutReshape(x);
    if (IsCast(x)) x = x.input(0);
  }
  const std::optional<Dims> integers = evaluator.Integers(x);
  return integers.has_value() ? std::optional(integers->front()) : std::nullopt;
}

absl::StatusOr<Dim> RangeLength(RuleCall& call) {
  Dims whole;
  for (const Value& x : call.tensors()) {
    if (std::optional<Dim> number = WholeNumberIn(x, call.evaluator())) whole.push_back(*number);
  }
  if (whole.size() == 3) {
    if (whole[2] == 0) return absl::InvalidArgumentError("'delta' is zero");
    return Max(-FloorDivide(whole[0] - whole[1], whole[2]), 0);
  }
  const std::optional<double> start = call.evaluator().Number(call.input(0));
  const std::optional<double> limit = call.evaluator().Number(call.input(1));
  const std::optional<double> delta = call.evaluator().Number(call.input(2));
  if (!start.has_value() || !limit.has_value() || !delta.has_value()) {
    return absl::UnimplementedError("the length is not known until run time");
  }
  const double length = std::ceil(static_cast<float>(*limit - *start) / *delta);
  if (*delta == 0 || !(length <= program::kLongestAxis)) {
    return absl::InvalidArgumentError("the range has no end");
  }
  return static_cast<int64_t>(std::max(length, 0.0));
}

Lowered LowerRange(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Dim length, RangeLength(call));
  const Value start = Reshape(call.input(0), {});
  return Cast(Positions(call.builder(), {length}, 0), start.type()) * Reshape(call.input(2), {}) +
         start;
}

// For each element of a matrix, how far above the main diagonal it lies.
Value Diagonals(Builder& builder, const Dims& matrix) {
  const Value columns = Positions(builder, matrix, 1);
  return columns - Positions(builder, matrix, 0);
}

Lowered LowerTrilu(RuleCall& call) {
  const Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const int rows, CheckedAxis(-2, x.rank()));
  const Value diagonal = Diagonals(call.builder(), {x.shape().begin() + rows, x.shape().end()});
  const Value k = Reshape(call.optional_input(1).value_or(Scalar(diagonal, 0)), {});
  return Select(call.Flag("upper", true) ? Less(diagonal, k) : Less(k, diagonal), Scalar(x, 0), x);
}

Lowered LowerEyeLike(RuleCall& call) {
  const Value like = call.input(0);
  if (like.rank() != 2) return absl::InvalidArgumentError("the input is no matrix");
  const std::optional<DType> type =
      DTypeFromNumber(call.Int("dtype", static_cast<int64_t>(like.type())));
  if (!type.has_value()) return absl::UnimplementedError("the element type is not supported");
  return Cast(
      Equal(Diagonals(call.builder(), like.shape()), SizeScalar(call.builder(), call.Int("k", 0))),
      *type);
}

Lowered LowerOneHot(RuleCall& call) {
  const std::optional<double> depth = call.evaluator().Number(call.input(1));
  if (!depth.has_value()) return absl::UnimplementedError("'depth' is not known until run time");
  if (!(*depth >= 1 && *depth <= program::kLongestAxis)) {
    return absl::InvalidArgumentError("'depth' is out of range");
  }
  const auto classes = static_cast<int64_t>(*depth);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(call.input(0).rank() + 1, -1));
  const Value indices = Unsqueeze(Cast(call.input(0), DType::kInt64), axis);
  Dims shape = indices.shape();
  shape[axis] = classes;
  const Value positions = Positions(call.builder(), std::move(shape), axis);
  const Value hot = Map(MapOp::kOr, {Equal(indices, positions),
                                     Equal(indices, positions + static_cast<double>(-classes))});
  const std::vector<Value> off_and_on = Split(Reshape(call.input(2), {2}), 0, {1, 1});
  return Select(hot, off_and_on[1], off_and_on[0]);
}

}  // namespace

Rules GeneratorRules() {
  return {
      {"ConstantOfShape", LowerConstantOfShape},
      {"EyeLike", LowerEyeLike},
      {"OneHot", LowerOneHot, 3},
      {"Range", LowerRange, 3},
      {"Shape", LowerShape},
      {"Size", LowerSize},
      {"Trilu", LowerTrilu, 1, 1},
  };
}

}  // namespace larder::graph
