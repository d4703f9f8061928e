#include "flow/graph/passes/head_views.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>

#include "device/tensor.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/single_steps.h"

namespace larder::graph {
namespace {

// Exporters need far fewer views than this for the heads.
constexpr int kLongestViewChain = 16;

// For each axis of `from`, the axes of `to` that it splits into, without those of length 1.
std::optional<std::vector<Dims>> PartsOfAxes(const Dims& from, const Dims& to) {
  std::vector<Dims> parts(from.size());
  auto next = to.begin();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    for (; Product(parts[axis]) != from[axis]; ++next) {
      if (next == to.end()) return std::nullopt;
      if (*next != 1) parts[axis].push_back(*next);
    }
  }
  return std::all_of(next, to.end(), [](const Dim& rest) { return rest == 1; })
             ? std::optional(parts)
             : std::nullopt;
}

Dims Flattened(const std::vector<Dims>& parts) {
  Dims shape;
  for (const Dims& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

Value SplitAxesWithin(Value x, const Dims& shape, int views_left) {
  const Value view = WithoutReshape(x);
  const auto parts = views_left > 0 && view.node().Is<TransposeOp, BroadcastOp>()
                         ? PartsOfAxes(view.shape(), shape)
                         : std::nullopt;
  const auto is_whole = [](const Dims& part) { return part.size() <= 1; };
  if (!parts.has_value() || std::ranges::all_of(*parts, is_whole)) return Reshape(x, shape);

  const Value input = view.input(0);
  std::vector<Dims> before = *parts;
  if (const auto* transpose = view.node().As<TransposeOp>()) {
    for (int axis = 0; axis < view.rank(); ++axis) before[transpose->order[axis]] = (*parts)[axis];
    std::vector<int> order;
    for (const int source : transpose->order) {
      int first = 0;
      for (int axis = 0; axis < source; ++axis) first += static_cast<int>(before[axis].size());
      for (size_t i = 0; i < before[source].size(); ++i) order.push_back(first++);
    }
    return Reshape(Transpose(SplitAxesWithin(input, Flattened(before), views_left - 1), order),
                   shape);
  }
  for (int axis = 0; axis < view.rank(); ++axis) {
    const Dim& length = input.shape()[axis];
    if (length == view.shape()[axis]) continue;
    if (length != 1 && before[axis].size() != 1) return Reshape(x, shape);
    std::ranges::fill(before[axis], length);
  }
  return Reshape(
      BroadcastTo(SplitAxesWithin(input, Flattened(before), views_left - 1), Flattened(*parts)),
      shape);
}

// If the views of `x` make `axis` by a merge, the length of the outermost merged axis.
std::optional<Dim> OuterPartOf(Value x, int axis) {
  const Dim length = x.shape()[axis];
  for (int i = 0; i < kLongestViewChain && x.node().Is<ReshapeOp, TransposeOp, BroadcastOp>();
       ++i) {
    const Dims& before = x.input(0).shape();
    if (const auto* transpose = x.node().As<TransposeOp>()) axis = transpose->order[axis];
    if (x.node().Is<ReshapeOp>()) {
      const Dim outside = Product(absl::MakeConstSpan(x.shape()).first(axis));
      axis = 0;
      for (Dim passed = 1; axis < std::ssize(before) && (passed != outside || before[axis] == 1);) {
        passed = passed * before[axis++];
      }
      if (axis == std::ssize(before)) return std::nullopt;
    }
    if (const Dim& outer = before[axis]; outer != length) {
      const bool divides =
          x.node().Is<ReshapeOp>() && outer != 0 && FloorDivide(length, outer) * outer == length;
      return divides ? std::optional(outer) : std::nullopt;
    }
    x = x.input(0);
  }
  return std::nullopt;
}

// The one value that all the elements of `x` are views of.
std::optional<Value> ScalarBehind(Value x) {
  while (x.node().IsView() && x.element_count() != 1) x = x.input(0);
  return x.element_count() == 1 ? std::optional(Reshape(x, {})) : std::nullopt;
}

}  // namespace

bool HasFewRows(const Graph& graph, const Node& product) {
  // Rows that are shorter than this fill no vector.
  constexpr int kShortRow = 16;
  const Dim longest = Max(product.shape.back(), graph.nodes[product.inputs[0]].shape.back());
  return ProvablyAtMost(product.shape[product.rank() - 2],
                        ProvablyAtMost(longest, kShortRow - 1) ? 2 : 4);
}

Value SplitAxes(Value x, const Dims& shape) { return SplitAxesWithin(x, shape, kLongestViewChain); }

Value ApplyView(const Node& view, Value x) {
  if (view.Is<ReshapeOp>()) return SplitAxes(x, view.shape);
  if (view.Is<BroadcastOp>()) return BroadcastTo(x, view.shape);
  if (const auto* transpose = view.As<TransposeOp>()) return Transpose(x, transpose->order);
  return x.builder().Add(view.op, {x}, x.type(), view.shape);
}

void SeparateHeads(absl::Span<Value> stacks) {
  for (int axis = stacks[0].rank() - 3; axis >= 0 && stacks[0].rank() < kMaxRank; --axis) {
    std::optional<Dim> outer;
    for (const Value& stack : stacks) {
      if (!outer.has_value() && stack.shape()[axis] != 1) outer = OuterPartOf(stack, axis);
    }
    if (!outer.has_value()) continue;
    for (Value& stack : stacks) {
      Dims shape = stack.shape();
      shape[axis] = FloorDivide(shape[axis], *outer);
      shape.insert(shape.begin() + axis, *outer);
      stack = SplitAxes(stack, shape);
    }
  }
}

Dims StackOf(const Dims& stack, const Dim& rows, const Dim& columns) {
  Dims shape = stack;
  shape[shape.size() - 2] = rows;
  shape.back() = columns;
  return shape;
}

Unscaled WithoutScales(const Rewriter& rewriter, absl::Span<const int> uses, NodeId old) {
  std::vector<const Node*> views;
  std::vector<Unscaled::Scale> scales;
  bool is_sole_use = true;
  for (int i = 0; i < kLongestViewChain; ++i) {
    const Node& node = rewriter.old_node(old);
    is_sole_use &= uses[old] == 1 && !node.constant;
    int side = 0;
    if (node.Is<ReshapeOp, TransposeOp, BroadcastOp>()) {
      views.push_back(&node);
    } else {
      const std::optional<MapOp> op = SingleStepOf(node);
      if (!is_sole_use || (op != MapOp::kMul && op != MapOp::kDiv)) break;
      std::optional<Value> scalar = ScalarBehind(rewriter.Copied(node.inputs[1]));
      if (!scalar.has_value() && op == MapOp::kMul) {
        scalar = ScalarBehind(rewriter.Copied(node.inputs[0]));
        side = 1;
      }
      if (!scalar.has_value()) break;
      scales.insert(scales.begin(), {*op, *scalar});
    }
    old = node.inputs[side];
  }
  Value value = rewriter.Copied(old);
  for (const Node* view : std::views::reverse(views)) value = ApplyView(*view, value);
  return {value, std::move(scales)};
}

}  // namespace larder::graph
