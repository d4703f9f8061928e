// Operators that rearrange elements by their shapes alone.

#include <algorithm>
#include <functional>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/symbols.h"
#include "flow/program/size_math.h"

namespace larder::graph {
namespace {

// In ONNX's Reshape, a size of 0 means "copy the operand's size", even if the size is computed and
// only turns out to be 0 at run time. The graph takes a computed 0 literally, so that an empty
// batch stays empty. That is wrong only if ONNX's reading gives a different shape with the right
// number of elements, so the graph records the assumption that it does not.
void AssumeNoComputedSizeIsCopied(Value x, const Dims& shape) {
  Dims copied = shape;
  Dim differences;
  for (int axis = 0; axis < std::min<int>(x.rank(), std::ssize(shape)); ++axis) {
    const Dim& own = x.shape()[axis];
    if (shape[axis].constant().has_value() || shape[axis] == own) continue;
    copied[axis] = shape[axis] + IsEqual(shape[axis], 0) * own;
    differences = differences + IsEqual(shape[axis], 0) * Min(own, 1);
  }
  if (differences == 0) return;
  const bool is_open = std::ranges::count(shape, Dim(-1)) > 0;
  x.builder().AssumeZero(differences * (is_open ? 1 : IsEqual(Product(copied), x.element_count())),
                         Requirement::Kind::kAssumedForLengths, "a computed size is 0");
}

Lowered LowerReshape(RuleCall& call) {
  const Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(Dims shape, call.Sizes(1, "shape"));
  const bool allow_zero = call.Flag("allowzero");
  if (std::ranges::count(shape, Dim(-1)) > 1) {
    return absl::InvalidArgumentError("the shape leaves more than one size open");
  }
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (allow_zero || shape[axis] != 0) continue;
    LARDER_RETURN_IF_ERROR(CheckedAxis(axis, x.rank()).status());
    shape[axis] = x.shape()[axis];
  }
  if (!allow_zero) AssumeNoComputedSizeIsCopied(x, shape);
  if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
    *open = 1;
    *open = FloorDivide(x.element_count(), Product(shape));
  }
  return Reshape(x, std::move(shape));
}

Lowered LowerFlatten(RuleCall& call) {
  const Value x = call.input(0);
  int axis = x.rank();
  if (call.Int("axis", 1) != axis) {
    LARDER_ASSIGN_OR_RETURN(axis, call.Axis(x.rank(), 1));
  }
  return Squeeze(GroupAxes(x, axis, x.rank()), 2);
}

// A value's rank is fixed in a graph, so the graph assumes that no varying length is 1. Inputs that
// break the assumption get a graph of their own, in which that length is fixed.
Lowered SqueezeAll(Value x) {
  if (!FollowFromInputs(x.shape()))
    return absl::UnimplementedError("the result's rank is not known until run time");
  Dims kept;
  for (const Dim& length : x.shape()) {
    if (length == 1) continue;
    kept.push_back(length);
    x.builder().AssumeZero(IsEqual(length, 1), Requirement::Kind::kAssumedForRank,
                           absl::StrCat("the result loses an axis if ", length.ToString(),
                                        " is 1; name the axes to squeeze"));
  }
  return Reshape(x, std::move(kept));
}

Lowered LowerSqueeze(RuleCall& call) {
  Value x = call.input(0);
  std::vector<int> axes;
  if (call.HasList(1, "axes")) {
    LARDER_ASSIGN_OR_RETURN(axes, call.Axes(1, x.rank()));
  }
  if (axes.empty()) return SqueezeAll(x);
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = Squeeze(x, axis);
  return x;
}

Lowered LowerUnsqueeze(RuleCall& call) {
  Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const Dims added, call.Sizes(1, "axes"));
  LARDER_ASSIGN_OR_RETURN(std::vector<int> axes,
                          call.Axes(1, x.rank() + static_cast<int>(added.size())));
  std::ranges::sort(axes);
  for (const int axis : axes) x = Unsqueeze(x, axis);
  return x;
}

Lowered LowerTranspose(RuleCall& call) {
  const Value x = call.input(0);
  std::vector<int> order(x.rank());
  std::iota(order.rbegin(), order.rend(), 0);
  if (const auto given = call.Find<std::vector<int64_t>>("perm")) {
    if (!std::is_permutation(given->begin(), given->end(), order.begin(), order.end())) {
      return absl::InvalidArgumentError(absl::StrCat("'perm' does not order ", x.rank(), " axes"));
    }
    order.assign(given->begin(), given->end());
  }
  return Transpose(x, std::move(order));
}

// A zero before the running sums of lengths makes them a bag's offsets. As a weight it could have
// another value at the next load, so it is made a literal.
Value PrefixOf(RuleCall& call, Value prefix, Value x) {
  while (x.node().IsView() || IsCast(x)) x = x.input(0);
  const bool is_zero = !IsFloatingPoint(x.type()) && x.node().Is<CumSumSpec>() &&
                       call.evaluator().IsAllZeros(prefix);
  return is_zero ? BroadcastTo(Scalar(prefix, 0), prefix.shape()) : prefix;
}

Lowered LowerConcat(RuleCall& call) {
  std::vector<Value> parts = call.tensors();
  LARDER_RETURN_IF_ERROR(CheckEqualRanks(parts));
  if (parts.size() == 2) parts[0] = PrefixOf(call, parts[0], parts[1]);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(parts.front().rank(), 0));
  return Concat(parts, axis);
}

Lowered LowerSplit(RuleCall& call) {
  const Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  const int count = call.output_count();
  Dims lengths;
  if (call.HasList(1, "split")) {
    LARDER_ASSIGN_OR_RETURN(lengths, call.Sizes(1, "split"));
  } else if (count > 0 && call.Int("num_outputs", count) == count) {
    lengths.assign(count, -FloorDivide(-x.shape()[axis], count));
    lengths.back() = x.shape()[axis] - lengths.front() * (count - 1);
  }
  if (lengths.empty() || std::ssize(lengths) != count) {
    return absl::InvalidArgumentError("the parts do not match the outputs");
  }
  const std::vector<Value> parts = Split(x, axis, lengths);
  for (int i = 1; i < count; ++i) call.SetOutput(i, parts[i]);
  return parts.front();
}

// Converts `index`, which may count from the end, to a position on the axis, clamped to
// [first, last].
Dim SliceBound(const Dim& index, const Dim& length, int64_t first, const Dim& last) {
  // Exporters write the limits of int64 for an open end, and a sum with those could wrap.
  constexpr int64_t kBeyondAnyAxis = int64_t{1} << 60;
  const int64_t number = index.constant().value_or(0);
  if (number >= kBeyondAnyAxis) return last;
  if (number <= -kBeyondAnyAxis) return Min(Dim(first), last);
  return Min(Max(index + IsLess(index, 0) * length, first), last);
}

// As Python slices a list.
Value SliceAxis(Value x, int axis, Dim start, Dim end, int64_t step) {
  const Dim length = x.shape()[axis];
  step = std::clamp(step, -program::kLongestAxis, program::kLongestAxis);
  const Dim last = step > 0 ? length : length - 1;
  start = SliceBound(start, length, 0, last);
  end = SliceBound(end, length, step > 0 ? 0 : -1, last);
  const Dim span = step > 0 ? Max(end, start) - start : Max(start, end) - end;
  return Slice(x, axis, start, FloorDivide(span + std::abs(step) - 1, std::abs(step)), step);
}

Lowered LowerSlice(RuleCall& call) {
  Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const Dims starts, call.Sizes(1, "starts"));
  LARDER_ASSIGN_OR_RETURN(const Dims ends, call.Sizes(2, "ends"));
  std::vector<int> axes(std::min<size_t>(starts.size(), x.rank()));
  std::iota(axes.begin(), axes.end(), 0);
  if (call.HasList(3, "axes")) {
    LARDER_ASSIGN_OR_RETURN(axes, call.Axes(3, x.rank()));
  }
  std::vector<int64_t> steps(starts.size(), 1);
  if (call.HasList(4, "steps")) {
    LARDER_ASSIGN_OR_RETURN(steps, call.Constants(4, "steps"));
  }
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size()) {
    return absl::InvalidArgumentError("starts, ends, axes and steps differ in number");
  }
  if (std::ranges::count(steps, 0) > 0) return absl::InvalidArgumentError("a step is zero");
  for (size_t i = 0; i < axes.size(); ++i) x = SliceAxis(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Lowered LowerExpand(RuleCall& call) {
  LARDER_ASSIGN_OR_RETURN(const Dims wanted, call.Sizes(1, "shape"));
  const Value x = call.input(0);
  const Dims shape = BroadcastShape(x.shape(), wanted);
  RequireStretchable(call.builder(), wanted, shape);
  return BroadcastTo(x, shape);
}

Lowered LowerTile(RuleCall& call) {
  Value x = call.input(0);
  LARDER_ASSIGN_OR_RETURN(const Dims repeats, call.Sizes(1, "repeats"));
  if (std::ssize(repeats) != x.rank()) {
    return absl::InvalidArgumentError("'repeats' needs an entry for each axis");
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Dims tiled = x.shape();
    tiled[axis] = tiled[axis] * repeats[axis];
    Dims copies = x.shape();
    copies.insert(copies.begin() + axis, repeats[axis]);
    x = Reshape(BroadcastTo(Unsqueeze(x, axis), copies), std::move(tiled));
  }
  return x;
}

// A negative amount of padding removes elements.
Value PadAxis(Value x, int axis, const Dim& before, const Dim& after, Value filler) {
  const Dim kept = x.shape()[axis] + Min(before, 0) + Min(after, 0);
  x.builder().RequireAtMost(0, kept, "the pads cut more than there is");
  const auto fill = [&](const Dim& amount) {
    Dims shape = x.shape();
    shape[axis] = Max(amount, 0);
    return BroadcastTo(filler, shape);
  };
  return Concat({fill(before), Slice(x, axis, -Min(before, 0), kept), fill(after)}, axis);
}

Lowered LowerPad(RuleCall& call) {
  Value x = call.input(0);
  if (const std::string mode = call.Text("mode", "constant"); mode != "constant") {
    return absl::UnimplementedError(absl::StrCat("mode '", mode, "' is not supported"));
  }
  LARDER_ASSIGN_OR_RETURN(const Dims pads, call.Sizes(1, "pads"));
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (call.HasList(3, "axes")) {
    LARDER_ASSIGN_OR_RETURN(axes, call.Axes(3, x.rank()));
  }
  if (pads.size() != 2 * axes.size()) {
    return absl::InvalidArgumentError("'pads' needs two entries for each axis");
  }
  const Value given = call.optional_input(2).value_or(Scalar(x, call.Float("value", 0)));
  const Value filler = Reshape(PrefixOf(call, given, x), {});
  for (size_t i = 0; i < axes.size(); ++i) {
    x = PadAxis(x, axes[i], pads[i], pads[axes.size() + i], filler);
  }
  return x;
}

}  // namespace

Rules LayoutRules() {
  return {
      {"Concat", LowerConcat, 1, kAnyNumber},
      {"Expand", LowerExpand, 2},
      {"Flatten", LowerFlatten},
      {"Pad", LowerPad, 1, 3},
      {"Reshape", LowerReshape, 2},
      {"Slice", LowerSlice, 1, 4},
      {"Split", LowerSplit, 1, 1},
      {"Squeeze", LowerSqueeze, 1, 1},
      {"Tile", LowerTile, 2},
      {"Transpose", LowerTranspose},
      {"Unsqueeze", LowerUnsqueeze, 1, 1},
  };
}

}  // namespace larder::graph
