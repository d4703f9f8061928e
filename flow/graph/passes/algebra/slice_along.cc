#include "flow/graph/passes/algebra/slice_along.h"

#include <optional>

#include "flow/graph/layout_ops.h"

namespace larder::graph {
namespace {

std::optional<Value> SliceOfOnePart(Value concat, const Factor& factor, const Dim& start,
                                    const Dim& count) {
  const int axis = concat.node().As<ConcatOp>()->axis;
  if (FactorOf(concat.shape(), axis) != factor) return std::nullopt;
  Dim begin;
  for (const NodeId id : concat.node().inputs) {
    const Value part(concat.builder(), id);
    const Dim end = begin + part.shape()[axis];
    Dims widened = part.shape();
    widened[axis] = factor.length;
    if (widened == concat.shape() && ProvablyAtMost(begin, start) &&
        ProvablyAtMost(start + count, end))
      return Slice(part, axis, start - begin, count);
    begin = end;
  }
  return std::nullopt;
}

std::optional<Value> SliceBeforeBroadcast(Value broadcast, const Factor& factor, const Dim& start,
                                          const Dim& count, int64_t step) {
  const std::optional<int> axis = AxisHolding(factor, broadcast.shape());
  if (!axis.has_value()) return std::nullopt;
  const Value narrow = broadcast.input(0);
  const Dims shape = Resized(broadcast.shape(), factor, count);
  if (narrow.shape()[*axis] == 1) return BroadcastTo(narrow, shape);
  if (narrow.shape()[*axis] != factor.length || broadcast.shape()[*axis] != factor.length)
    return std::nullopt;
  return BroadcastTo(Slice(narrow, *axis, start, count, step), shape);
}

}  // namespace

Value SliceAlong(Value x, const Factor& factor, const Dim& start, const Dim& count, int64_t step) {
  const Value inner = WithoutReshape(x);
  std::optional<Value> part;
  if (inner.element_count() == x.element_count()) {
    if (inner.node().Is<ConcatOp>() && step == 1)
      part = SliceOfOnePart(inner, factor, start, count);
    if (inner.node().Is<BroadcastOp>())
      part = SliceBeforeBroadcast(inner, factor, start, count, step);
  }
  if (!part.has_value()) {
    const Dims spread = Isolate(factor, x.shape()).value();
    part = Slice(Reshape(x, spread), AxisHolding(factor, spread).value(), start, count, step);
  }
  return Reshape(*part, Resized(x.shape(), factor, count));
}

}  // namespace larder::graph
