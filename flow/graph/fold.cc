#include "flow/graph/fold.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "device/tensor.h"

namespace larder::graph {
namespace {

using Index = std::vector<int64_t>;
using Element = std::optional<Dim>;

// Longer formulas are left for the program to compute.
constexpr int64_t kMaxFoldedComplexity = 200;
// The limit is higher for a tensor short enough to be a shape. Shapes must be known at compile
// time, and slices of slices have long formulas.
constexpr int64_t kMaxShapeComplexity = 2000;

// Formulas are simplified as if they never wrapped, which holds for sizes. A formula with a large
// coefficient is more likely a hash of a size, so it is left for the program to compute, as a long
// formula is.
bool IsSafeToFold(const Dim& formula, DType type, int64_t element_count) {
  const int64_t limit = int64_t{1} << (type == DType::kInt32 ? 20 : 31);
  return formula.complexity() <=
             (element_count <= kMaxRank ? kMaxShapeComplexity : kMaxFoldedComplexity) &&
         std::ranges::all_of(formula.terms(), [&](const Dim::Term& term) {
           return term.coefficient > -limit && term.coefficient < limit;
         });
}

int64_t LengthOf(const Dims& shape, size_t axis) { return shape[axis].constant().value_or(0); }

Element At(const FoldedInput& input, const Index& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    const int64_t length = LengthOf(*input.shape, axis);
    if (index[axis] < 0 || index[axis] >= length) return std::nullopt;
    position = position * length + index[axis];
  }
  return (*input.elements)[position];
}

Element Wrapped(const Dim& index, const Dim& length) {
  const std::optional<int64_t> position = (index + IsLess(index, 0) * length).constant();
  const bool valid = position.has_value() && *position >= 0 && IsLess(*position, length) == 1;
  return valid ? Element(*position) : std::nullopt;
}

Element Quotient(const Dim& a, const Dim& b) {
  const std::optional<int64_t> dividend = a.constant();
  const std::optional<int64_t> divisor = b.constant();
  if (divisor == 0) return std::nullopt;
  if (divisor == -1) return -a;
  if (dividend.has_value() && divisor.has_value()) return *dividend / *divisor;
  return ProvablyAtMost(0, a) && ProvablyAtMost(0, b) ? Element(FloorDivide(a, b)) : std::nullopt;
}

Element Apply(const MapStep& step, const Index& index, const Dims& operands) {
  if (step.op == MapOp::kConstant) return step.integer;
  if (step.op == MapOp::kPosition) return index[step.integer];
  const Dim& a = operands.front();
  const Dim& b = operands.back();
  const bool logical = step.type == DType::kBool;
  switch (step.op) {
    case MapOp::kCast:
      return !logical || (ProvablyAtMost(0, a) && ProvablyAtMost(a, 1)) ? a : 1 - IsEqual(a, 0);
    case MapOp::kNeg:
      return -a;
    case MapOp::kAbs:
      return Max(a, -a);
    case MapOp::kSign:
      return IsLess(0, a) - IsLess(a, 0);
    case MapOp::kRelu:
      return Max(a, 0);
    case MapOp::kNot:
      return (logical ? 1 : -1) - a;
    case MapOp::kAdd:
      return a + b;
    case MapOp::kSub:
      return a - b;
    case MapOp::kMul:
      return a * b;
    case MapOp::kDiv:
      return Quotient(a, b);
    case MapOp::kMod:
      return ProvablyAtMost(1, b) ? Element(a - FloorDivide(a, b) * b) : std::nullopt;
    case MapOp::kRemainder: {
      const Element quotient = ProvablyAtMost(1, b) ? Quotient(a, b) : std::nullopt;
      return quotient.has_value() ? Element(a - *quotient * b) : std::nullopt;
    }
    case MapOp::kMin:
      return Min(a, b);
    case MapOp::kMax:
      return Max(a, b);
    case MapOp::kAnd:
      return logical ? Element(Min(a, b)) : std::nullopt;
    case MapOp::kOr:
      return logical ? Element(Max(a, b)) : std::nullopt;
    case MapOp::kXor:
      return logical ? Element(1 - IsEqual(a, b)) : std::nullopt;
    case MapOp::kEqual:
      return IsEqual(a, b);
    case MapOp::kLess:
      return IsLess(a, b);
    case MapOp::kLessOrEqual:
      return 1 - IsLess(b, a);
    case MapOp::kWrapIndex:
      return Wrapped(a, b);
    case MapOp::kSelect:
      return b + a * (operands[1] - b);
    default:
      return std::nullopt;
  }
}

Element MapElement(const MapSpec& map, absl::Span<const FoldedInput> inputs, const Index& index) {
  if (map.steps.size() != 1) return std::nullopt;
  Dims operands;
  for (int i = 0; i < OperandCountOf(map.steps[0].op); ++i) {
    const Element operand = At(inputs[map.steps[0].operands[i]], index);
    if (!operand.has_value()) return std::nullopt;
    operands.push_back(*operand);
  }
  return Apply(map.steps[0], index, operands);
}

Element ReduceElement(ReduceOp op, const FoldedInput& input, const Index& index) {
  Element result;
  if (op == ReduceOp::kSum || op == ReduceOp::kProduct) result = op == ReduceOp::kSum ? 0 : 1;
  for (int64_t i = 0; i < LengthOf(*input.shape, 1); ++i) {
    const Element next = At(input, {index[0], i, index[1]});
    if (!next.has_value() || result.value_or(0).complexity() > kMaxFoldedComplexity)
      return std::nullopt;
    const Dim so_far = result.value_or(*next);
    switch (op) {
      case ReduceOp::kSum:
        result = so_far + *next;
        break;
      case ReduceOp::kProduct:
        result = so_far * *next;
        break;
      case ReduceOp::kMax:
        result = Max(so_far, *next);
        break;
      case ReduceOp::kMin:
        result = Min(so_far, *next);
        break;
      default:
        return std::nullopt;
    }
  }
  return result;
}

Element GatherElement(int axis, absl::Span<const FoldedInput> inputs, Index index) {
  Element position = At(inputs[1], index);
  if (position.has_value()) position = Wrapped(*position, (*inputs[0].shape)[axis]);
  if (!position.has_value()) return std::nullopt;
  index[axis] = position->constant().value_or(-1);
  return At(inputs[0], index);
}

Element ConcatElement(int axis, absl::Span<const FoldedInput> inputs, Index index) {
  for (const FoldedInput& input : inputs) {
    if (index[axis] < LengthOf(*input.shape, axis)) return At(input, index);
    index[axis] -= LengthOf(*input.shape, axis);
  }
  return std::nullopt;
}

Element ViewElement(const Node& node, const FoldedInput& input, const Index& index) {
  Index from = index;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (const auto* transpose = node.As<TransposeOp>()) {
      from[transpose->order[axis]] = index[axis];
    } else if (const auto* slice = node.As<SliceOp>()) {
      from[axis] =
          (slice->starts[axis] + Dim(index[axis]) * slice->steps[axis]).constant().value_or(-1);
    } else if ((*input.shape)[axis] == 1) {
      from[axis] = 0;
    }
  }
  return At(input, from);
}

Element ElementOf(const Node& node, absl::Span<const FoldedInput> inputs, const Index& index) {
  if (node.IsView()) return ViewElement(node, inputs[0], index);
  if (const auto* concat = node.As<ConcatOp>()) return ConcatElement(concat->axis, inputs, index);
  if (const auto* map = node.As<MapSpec>()) return MapElement(*map, inputs, index);
  if (const auto* reduce = node.As<ReduceSpec>())
    return ReduceElement(reduce->op, inputs[0], index);
  if (const auto* gather = node.As<GatherSpec>()) return GatherElement(gather->axis, inputs, index);
  return std::nullopt;
}

}  // namespace

std::optional<Dims> Fold(const Node& node, absl::Span<const FoldedInput> inputs) {
  if (const auto* sizes = node.As<SizesOp>()) return sizes->values;
  if (node.Is<ReshapeOp>()) return *inputs[0].elements;
  Dims elements;
  Index index(node.shape.size());
  const int64_t count = Product(node.shape).constant().value_or(0);
  for (int64_t left = count; left > 0; --left) {
    Element element = ElementOf(node, inputs, index);
    if (!element.has_value()) return std::nullopt;
    const std::optional<int64_t> number = element->constant();
    if (!number.has_value() && !IsSafeToFold(*element, node.type, count)) return std::nullopt;
    if (number.has_value() && node.type == DType::kInt32) element = static_cast<int32_t>(*number);
    elements.push_back(*std::move(element));
    for (size_t axis = index.size(); axis-- > 0 && ++index[axis] == LengthOf(node.shape, axis);) {
      index[axis] = 0;
    }
  }
  return elements;
}

}  // namespace larder::graph
