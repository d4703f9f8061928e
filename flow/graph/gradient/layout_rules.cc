#include <vector>

#include "flow/graph/gradient/rules.h"
#include "flow/graph/lowering/window.h"

namespace larder::graph {
namespace {

// Spreads `g` along `axis` over `length` positions, with zeros where the slice took nothing.
Value Unsliced(Value g, int axis, const Dim& start, int64_t step, const Dim& length) {
  const Dim count = g.shape()[axis];
  if (start == 0 && step == 1 && count == length) return g;
  const auto zeros = [&](const Dim& along) {
    Dims shape = g.shape();
    shape[axis] = along;
    return Filled(g, shape, 0);
  };
  if (step == 1) return Concat({zeros(start), g, zeros(length - start - count)}, axis);
  Builder& builder = g.builder();
  const Value positions =
      Positions(builder, {1, count, 1}, 1) * SizeScalar(builder, step) + SizeScalar(builder, start);
  const Value whole = zeros(length);
  return Reshape(Scatter(ScatterOp::kReplace, GroupAxes(whole, axis, axis + 1), positions,
                         GroupAxes(g, axis, axis + 1)),
                 whole.shape());
}

Value Unstretched(Value g, const Dims& shape) {
  std::vector<int> stretched;
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (shape[axis] == g.shape()[axis]) continue;
    if (shape[axis] == 1) {
      stretched.push_back(axis);
      continue;
    }
    // Whether the axis was broadcast is known only at run time, so the copies, of which there may
    // be just one, are moved to an axis of their own and summed there.
    Dims reduced = g.shape();
    reduced[axis] = shape[axis];
    const Dims groups = GroupAxes(g, axis, axis + 1).shape();
    const Value copies =
        Reshape(g, {groups[0], FloorDivide(groups[1], shape[axis]), shape[axis] * groups[2]});
    g = Reshape(Reduce(ReduceOp::kSum, copies, {1}), reduced);
  }
  return Reduce(ReduceOp::kSum, g, stretched);
}

}  // namespace

Value LayoutGradient(Value y, Value g, int input) {
  const Node& node = y.node();
  const Dims& shape = y.input(input).shape();
  if (const auto* transpose = node.As<TransposeOp>()) return Untransposed(g, transpose->order);
  if (node.Is<BroadcastOp>()) return Unstretched(g, shape);
  if (const auto* slice = node.As<SliceOp>()) {
    for (int axis = 0; axis < g.rank(); ++axis)
      g = Unsliced(g, axis, slice->starts[axis], slice->steps[axis], shape[axis]);
    return g;
  }
  if (const auto* concat = node.As<ConcatOp>()) {
    Dim start;
    for (int part = 0; part < input; ++part) start = start + y.input(part).shape()[concat->axis];
    return Slice(g, concat->axis, start, shape[concat->axis]);
  }
  return Reshape(g, shape);
}

}  // namespace larder::graph
