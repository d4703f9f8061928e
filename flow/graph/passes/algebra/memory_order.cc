#include "flow/graph/passes/algebra/memory_order.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/types/span.h"
#include "flow/graph/layout_ops.h"

namespace larder::graph {
namespace {

// Looking no further back keeps the time linear in the size of the graph.
constexpr int kMaxViewsToFollow = 12;

AxisOrder WithoutUnitAxes(AxisOrder order, const Dims& shape) {
  std::erase_if(order, [&](int axis) { return shape[axis] == 1; });
  return order;
}

AxisOrder LongAxesOf(const Dims& shape) { return WithoutUnitAxes(Completed({}, shape), shape); }

// Carries `order`, which lists the long axes of `from`, across a reshape to `to`. The reshape turns
// runs of axes into other runs with as many elements, and `order` must keep each run together.
std::optional<AxisOrder> AcrossReshape(const Dims& from, const Dims& to, const AxisOrder& order) {
  if (Product(from) != Product(to) || Product(from) == 0) return std::nullopt;
  const auto elements_up_to = [](const Dims& shape, int axis) {
    return Product(absl::MakeConstSpan(shape).first(axis + 1));
  };
  const AxisOrder targets = LongAxesOf(to);
  // The run of `to` for each run of `from`, at the place of that run in `order`.
  std::vector<AxisOrder> placed(order.size());
  auto next = targets.begin();
  AxisOrder run;
  for (const int axis : LongAxesOf(from)) {
    run.push_back(axis);
    const auto last = std::find_if(next, targets.end(), [&](int target) {
      return elements_up_to(to, target) == elements_up_to(from, axis);
    });
    if (last == targets.end()) continue;
    const auto place = std::ranges::search(order, run);
    if (place.empty()) return std::nullopt;
    placed[place.begin() - order.begin()].assign(next, last + 1);
    next = last + 1;
    run.clear();
  }
  AxisOrder carried;
  for (const AxisOrder& axes : placed) carried.insert(carried.end(), axes.begin(), axes.end());
  return carried.size() == targets.size() ? std::optional(carried) : std::nullopt;
}

// Empty where no transpose is in sight.
std::optional<AxisOrder> FollowViews(Value x, int views_left) {
  if (views_left == 0 || !x.node().Is<ReshapeOp, TransposeOp, SliceOp>()) return std::nullopt;
  const Value input = x.input(0);
  std::optional<AxisOrder> order = FollowViews(input, views_left - 1);
  if (const auto* transpose = x.node().As<TransposeOp>()) {
    const AxisOrder places = Inverted(transpose->order);
    if (!order.has_value()) order = LongAxesOf(input.shape());
    for (int& axis : *order) axis = places[axis];
    return order;
  }
  if (!order.has_value()) return std::nullopt;
  if (x.node().Is<ReshapeOp>()) return AcrossReshape(input.shape(), x.shape(), *order);
  order = WithoutUnitAxes(*order, x.shape());
  return order->size() == LongAxesOf(x.shape()).size() ? order : std::nullopt;
}

}  // namespace

AxisOrder MemoryOrderOf(Value x) {
  std::optional<AxisOrder> order = FollowViews(x, kMaxViewsToFollow);
  return order.has_value() ? *std::move(order) : LongAxesOf(x.shape());
}

AxisOrder Completed(const AxisOrder& order, const Dims& shape) {
  AxisOrder lacking;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (std::ranges::count(order, axis) == 0) lacking.push_back(axis);
  }
  AxisOrder all = order;
  const bool starts_first = !order.empty() && order.front() == 0;
  all.insert(all.begin() + (starts_first ? 1 : 0), lacking.begin(), lacking.end());
  return all;
}

AxisOrder Inverted(const AxisOrder& order) {
  AxisOrder places(order.size());
  for (int place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  return places;
}

Dims PermutedDims(const Dims& dims, const AxisOrder& order) {
  Dims permuted;
  for (const int axis : order) permuted.push_back(dims[axis]);
  return permuted;
}

std::optional<AxisOrder> OrderBeforeReshape(const Dims& from, const Dims& to,
                                            const AxisOrder& order) {
  const std::optional<AxisOrder> before = AcrossReshape(to, from, WithoutUnitAxes(order, to));
  return before.has_value() ? std::optional(Completed(*before, from)) : std::nullopt;
}

Value Permuted(Value x, const AxisOrder& order) {
  const Node& node = x.node();
  Dims shape = PermutedDims(x.shape(), order);
  if (const auto* transpose = node.As<TransposeOp>()) {
    AxisOrder composed;
    for (const int axis : order) composed.push_back(transpose->order[axis]);
    return Permuted(x.input(0), composed);
  }
  if (node.Is<BroadcastOp>())
    return x.builder().Add(node.op, {Permuted(x.input(0), order)}, x.type(), std::move(shape));
  if (!std::ranges::is_sorted(MemoryOrderOf(x))) {
    if (const auto* slice = node.As<SliceOp>()) {
      SliceOp moved = {.starts = PermutedDims(slice->starts, order)};
      for (const int axis : order) moved.steps.push_back(slice->steps[axis]);
      return x.builder().Add(std::move(moved), {Permuted(x.input(0), order)}, x.type(),
                             std::move(shape));
    }
    if (const auto before = OrderBeforeReshape(x.input(0).shape(), x.shape(), order))
      return Reshape(Permuted(x.input(0), *before), std::move(shape));
  }
  return std::ranges::is_sorted(WithoutUnitAxes(order, x.shape())) ? Reshape(x, std::move(shape))
                                                                   : Transpose(x, order);
}

}  // namespace larder::graph
