// Arithmetic, logic, comparisons and casts.

#include <limits>

#include "absl/strings/str_cat.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

template <MapOp Op>
Lowered Direct(RuleCall& call) {
  return Map(Op, call.tensors());
}

template <MapOp Op>
Lowered Swapped(RuleCall& call) {
  return Map(Op, {call.input(1), call.input(0)});
}

Value Combine(MapOp op, absl::Span<const Value> operands) {
  Value result = operands.front();
  for (const Value& operand : operands.subspan(1)) result = Map(op, {result, operand});
  return result;
}

template <MapOp Op>
Lowered Variadic(RuleCall& call) {
  return Combine(Op, call.tensors());
}

Lowered LowerMean(RuleCall& call) {
  const std::vector<Value> operands = call.tensors();
  const Value sum = Combine(MapOp::kAdd, operands);
  return sum / Scalar(sum, static_cast<double>(operands.size()));
}

// The passes read no weights, but need the values of two constants to fuse the kernels around them.
// Those constants are therefore written into the graph.
Value AsLiteral(RuleCall& call, Value x) {
  const std::optional<double> number =
      x.type() == DType::kFloat32 ? call.evaluator().Number(x) : std::nullopt;
  return number.has_value() ? BroadcastTo(Scalar(x, *number), x.shape()) : x;
}

bool IsStep(Value x, MapOp op) {
  const auto* map = x.node().As<MapSpec>();
  return map != nullptr && map->steps.size() == 1 && map->steps[0].op == op;
}

bool IsMeanOfSquares(Value x) {
  x = WithoutReshape(x);
  const auto* reduce = x.node().As<ReduceSpec>();
  if (reduce == nullptr || reduce->op != ReduceOp::kMean) return false;
  const Value squares = WithoutReshape(x.input(0));
  return IsStep(squares, MapOp::kMul) && squares.input(0) == squares.input(1);
}

// The first such constant is the epsilon of a normalisation that is spelled out.
Lowered LowerSqrt(RuleCall& call) {
  Value x = call.input(0);
  for (const int side : {0, 1}) {
    if (!IsStep(x, MapOp::kAdd) || !IsMeanOfSquares(x.input(side))) continue;
    x = x.input(side) + AsLiteral(call, x.input(1 - side));
    break;
  }
  return Map(MapOp::kSqrt, {x});
}

// The second is what replaces the NaN weights of an attention.
Lowered LowerWhere(RuleCall& call) {
  const Value condition = call.input(0);
  const bool guards_softmax =
      IsStep(condition, MapOp::kNot) && WithoutReshape(call.input(2)).node().Is<SoftmaxSpec>();
  return Select(condition, guards_softmax ? AsLiteral(call, call.input(1)) : call.input(1),
                call.input(2));
}

Lowered LowerReciprocal(RuleCall& call) { return Scalar(call.input(0), 1) / call.input(0); }

Lowered LowerMod(RuleCall& call) {
  const Value divisor = call.input(1);
  if (call.Flag("fmod")) return Map(MapOp::kRemainder, call.tensors());
  if (!IsFloatingPoint(divisor.type())) return Map(MapOp::kMod, call.tensors());
  const Value rest = Map(MapOp::kRemainder, call.tensors());
  const Value signs = Map(MapOp::kSign, {rest}) * Map(MapOp::kSign, {divisor});
  return Select(Less(signs, Scalar(signs, 0)), rest + divisor, rest);
}

// Shifts are computed in int64. A wrapping multiplication is a left shift, and a division is a
// right shift of all bits but the top bit.
Lowered LowerBitShift(RuleCall& call) {
  const std::string direction = call.Text("direction", "");
  if (direction != "LEFT" && direction != "RIGHT") {
    return absl::InvalidArgumentError("'direction' is neither LEFT nor RIGHT");
  }
  const DType type = call.input(0).type();
  const Value x = Cast(call.input(0), DType::kInt64);
  const Value amount = Cast(call.input(1), DType::kInt64);
  const Value zero = Scalar(x, 0);
  // The power is zero for an amount of 64 or more, including an unsigned amount that is negative as
  // an int64.
  const auto two_to = [&](Value exponent) { return Map(MapOp::kPow, {Scalar(x, 2), exponent}); };
  const Value factor = two_to(amount);
  if (direction == "LEFT") return Cast(x * factor, type);
  const Value all_lost = Equal(factor, zero);
  const auto shift = [&](Value natural) {
    return Select(all_lost, zero, natural / Select(all_lost, Scalar(x, 1), factor));
  };
  if (type != DType::kUint64) {
    // A negative number is shifted as its complement, so that ones come in from the left.
    return Cast(Select(Less(x, zero), Not(shift(Not(x))), shift(x)), type);
  }
  const Value low_bits =
      Map(MapOp::kAnd, {x, SizeScalar(call.builder(), std::numeric_limits<int64_t>::max())});
  const Value keeps_top_bit = Map(MapOp::kAnd, {Less(x, zero), Not(all_lost)});
  return Cast(shift(low_bits) + Select(keeps_top_bit, two_to(Scalar(x, 63) - amount), zero), type);
}

Lowered LowerPow(RuleCall& call) {
  const Value base = call.input(0);
  const Value exponent = call.input(1);
  if (exponent.rank() <= base.rank() && exponent.element_count() == 1) {
    const std::optional<double> power = call.evaluator().Number(exponent);
    if (power == 2) return base * base;
    if (power == 3) return base * base * base;
  }
  const bool fractional = !IsFloatingPoint(base.type()) && IsFloatingPoint(exponent.type());
  const DType type = fractional ? DType::kFloat64 : base.type();
  return Cast(Map(MapOp::kPow, {Cast(base, type), Cast(exponent, type)}), base.type());
}

double LargestFinite(DType type) {
  if (type == DType::kFloat16) return 0x1.ffcp15;
  if (type == DType::kBfloat16) return 0x1.fep127;
  return type == DType::kFloat32 ? std::numeric_limits<float>::max()
                                 : std::numeric_limits<double>::max();
}

// A bound that is left out is the type's largest finite number, which changes only infinities. A
// bound that is NaN limits nothing.
Lowered LowerClip(RuleCall& call) {
  Value x = call.input(0);
  // Before opset 12, float16 has the bounds of float32.
  const bool is_widened = call.opset() < 12 && x.type() == DType::kFloat16;
  const double largest = LargestFinite(is_widened ? DType::kFloat32 : x.type());
  const auto limit = [&](int index, std::string_view name, MapOp op, double sign) {
    std::optional<Value> bound = call.optional_input(index);
    if (const std::optional<float> number = call.Find<float>(name)) bound = Scalar(x, *number);
    if (IsFloatingPoint(x.type())) {
      bound = bound.has_value() ? Select(Equal(*bound, *bound), *bound,
                                         Scalar(x, sign * std::numeric_limits<double>::infinity()))
                                : Scalar(x, sign * largest);
    }
    if (bound.has_value()) x = Map(op, {x, Reshape(*bound, {})});
  };
  limit(1, "min", MapOp::kMax, -1);
  limit(2, "max", MapOp::kMin, 1);
  return x;
}

Lowered LowerIsNaN(RuleCall& call) { return Not(Equal(call.input(0), call.input(0))); }

Lowered LowerIsInf(RuleCall& call) {
  const Value x = call.input(0);
  // If a sign is not to be detected, `x` is compared with NaN, which equals nothing.
  const auto is = [&](std::string_view detect, double infinity) {
    return Equal(x, Scalar(x, call.Flag(detect, true) ? infinity
                                                      : std::numeric_limits<double>::quiet_NaN()));
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return Map(MapOp::kOr, {is("detect_negative", -kInfinity), is("detect_positive", kInfinity)});
}

Lowered CastTo(RuleCall& call, int64_t number) {
  // These two concern only 8-bit floats.
  call.Ignore("saturate");
  call.Ignore("round_mode");
  const std::optional<DType> type = DTypeFromNumber(number);
  if (!type.has_value()) {
    return absl::UnimplementedError(absl::StrCat("element type ", number, " is not supported"));
  }
  const Value x = call.input(0);
  const Value result = RoundingCast(x, *type);
  if (!IsFloatingPoint(x.type()) || (type != DType::kInt32 && type != DType::kInt64)) return result;
  // As an id, NaN must be out of range rather than 0.
  const Value infinity = Scalar(x, -std::numeric_limits<double>::infinity());
  return Select(Equal(x, x), result, Cast(infinity, *type));
}

Lowered LowerCast(RuleCall& call) { return CastTo(call, call.Int("to", 0)); }

Lowered LowerCastLike(RuleCall& call) {
  return CastTo(call, static_cast<int64_t>(call.input(1).type()));
}

Lowered LowerIdentity(RuleCall& call) { return call.input(0); }

Lowered LowerDropout(RuleCall& call) {
  call.Ignore("seed");
  call.Ignore("ratio");
  const std::optional<Value> training = call.optional_input(2);
  if (training.has_value() && call.evaluator().Number(*training) != 0) {
    return absl::UnimplementedError("training mode is not supported");
  }
  const Value x = call.input(0);
  // Before opset 12, ONNX does not define the mask outside training, and ONNX Runtime gives zeros.
  const Value mask = Scalar(call.builder(), call.opset() < 10 ? x.type() : DType::kBool,
                            call.opset() < 12 ? 0 : 1);
  call.SetOutput(1, BroadcastTo(mask, x.shape()));
  return x;
}

}  // namespace

Rules ElementwiseRules() {
  using enum MapOp;
  return {
      {"Abs", Direct<kAbs>},
      {"Add", Direct<kAdd>, 2},
      {"And", Direct<kAnd>, 2},
      {"BitShift", LowerBitShift, 2},
      {"BitwiseAnd", Direct<kAnd>, 2},
      {"BitwiseNot", Direct<kNot>},
      {"BitwiseOr", Direct<kOr>, 2},
      {"BitwiseXor", Direct<kXor>, 2},
      {"Cast", LowerCast},
      {"CastLike", LowerCastLike, 2},
      {"Ceil", Direct<kCeil>},
      {"Clip", LowerClip, 1, 2},
      {"Cos", Direct<kCos>},
      {"Div", Direct<kDiv>, 2},
      {"Dropout", LowerDropout, 1, 2},
      {"Equal", Direct<kEqual>, 2},
      {"Erf", Direct<kErf>},
      {"Exp", Direct<kExp>},
      {"Floor", Direct<kFloor>},
      {"Greater", Swapped<kLess>, 2},
      {"GreaterOrEqual", Swapped<kLessOrEqual>, 2},
      {"Identity", LowerIdentity},
      {"IsInf", LowerIsInf},
      {"IsNaN", LowerIsNaN},
      {"Less", Direct<kLess>, 2},
      {"LessOrEqual", Direct<kLessOrEqual>, 2},
      {"Log", Direct<kLog>},
      {"Max", Variadic<kMax>, 1, kAnyNumber},
      {"Mean", LowerMean, 1, kAnyNumber},
      {"Min", Variadic<kMin>, 1, kAnyNumber},
      {"Mod", LowerMod, 2},
      {"Mul", Direct<kMul>, 2},
      {"Neg", Direct<kNeg>},
      {"Not", Direct<kNot>},
      {"Or", Direct<kOr>, 2},
      {"Pow", LowerPow, 2},
      {"Reciprocal", LowerReciprocal},
      {"Round", Direct<kRound>},
      {"Sign", Direct<kSign>},
      {"Sin", Direct<kSin>},
      {"Sqrt", LowerSqrt},
      {"Sub", Direct<kSub>, 2},
      {"Sum", Variadic<kAdd>, 1, kAnyNumber},
      {"Where", LowerWhere, 3},
      {"Xor", Direct<kXor>, 2},
  };
}

}  // namespace larder::graph
