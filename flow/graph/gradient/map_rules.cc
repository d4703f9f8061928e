#include <numbers>

#include "absl/strings/str_cat.h"
#include "flow/graph/gradient/rules.h"

namespace larder::graph {
namespace {

using enum MapOp;

MapOp OpOf(const Node& node) { return node.As<MapSpec>()->steps.front().op; }

Value Negated(Value x) { return Map(kNeg, {x}); }

Value UnlessZero(Value test, Value x) { return Select(IsZero(test), Scalar(x, 0), x); }

// Returns `g * slope`, but zero wherever `g` is zero. The branch that a select discards may have an
// infinite slope, which would otherwise give NaN.
Value TimesSlope(Value g, Value slope) { return UnlessZero(g, g * slope); }

Value PowerGradient(Value y, Value g, int input) {
  const Value base = y.input(0);
  const Value exponent = y.input(1);
  return TimesSlope(g, input == 0
                           ? UnlessZero(exponent, exponent * Map(kPow, {base, exponent + -1}))
                           : UnlessZero(base, y * Map(kLog, {base})));
}

Value Chosen(Value takes_first, Value g, bool is_first) {
  return is_first ? Where(takes_first, g) : Select(takes_first, Scalar(g, 0), g);
}

}  // namespace

bool IsStepFunction(const Node& node) {
  if (!node.Is<MapSpec>()) return false;
  const MapOp op = OpOf(node);
  return op == kSign || op == kFloor || op == kCeil || op == kRound;
}

Value MapGradient(Value y, Value g, int input) {
  const Value x = y.input(input);
  const Value one = Scalar(g, 1);
  switch (OpOf(y.node())) {
    case kCast:
      return Cast(g, GradientType(x.type()));
    case kNeg:
      return Negated(g);
    case kAbs:
      return g * Map(kSign, {x});
    case kRelu:
      return Where(Less(Scalar(y, 0), y), g);
    case kSqrt:
      // Models compute norms with a square root, and the gradient of a zero vector's norm must be
      // zero.
      return UnlessZero(y, g / (y * 2));
    case kExp:
      return TimesSlope(g, y);
    case kLog:
      return TimesSlope(g, one / x);
    case kSin:
      return g * Map(kCos, {x});
    case kCos:
      return Negated(g * Map(kSin, {x}));
    case kTanh:
      return g * (one - y * y);
    case kErf:
      return g * Map(kExp, {Negated(x * x)}) * (2 * std::numbers::inv_sqrtpi);
    case kSigmoid:
      return g * y * (one - y);
    case kSoftplus:
      return g * Map(kSigmoid, {x});
    case kAdd:
      return g;
    case kSub:
      return input == 0 ? g : Negated(g);
    case kMul:
      return g * y.input(1 - input);
    case kDiv:
      return TimesSlope(g, (input == 0 ? one : Negated(y)) / y.input(1));
    case kRemainder:
      return input == 0 ? g : g * Map(kRound, {(y - y.input(0)) / x});
    case kPow:
      return PowerGradient(y, g, input);
    case kMin:
    case kMax:
      // The first operand wins a tie, so that a value on the bound of a clip still learns.
      return Chosen(Equal(y, y.input(0)), g, input == 0);
    case kSelect:
      return Chosen(y.input(0), g, input == 1);
    default:
      y.builder().Fail(
          absl::UnimplementedError(absl::StrCat(NameOf(OpOf(y.node())), " has no gradient")));
      return g;
  }
}

}  // namespace larder::graph
