#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "device/tensor.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// The lengths of the first `count` axes, without those of length 1.
Dims LongAxes(const Dims& shape, int count) {
  Dims lengths(shape.begin(), shape.begin() + count);
  std::erase(lengths, 1);
  return lengths;
}

// If the parts are equal slices that follow each other along one axis of a value, returns that
// axis.
std::optional<int> SlicedAxisOf(const std::vector<Value>& parts) {
  const Value first = WithoutReshape(parts[0]);
  if (!first.node().Is<SliceOp>() ||
      LongAxes(first.shape(), first.rank()) != LongAxes(parts[0].shape(), parts[0].rank())) {
    return std::nullopt;
  }
  const Value whole = first.input(0);
  const auto axis = static_cast<int>(std::ranges::mismatch(first.shape(), whole.shape()).in1 -
                                     first.shape().begin());
  if (axis == first.rank()) return std::nullopt;
  Dims sliced = whole.shape();
  sliced[axis] = first.shape()[axis];
  SliceOp expected = {Dims(first.rank()), std::vector<int64_t>(first.rank(), 1)};
  expected.starts[axis] = first.node().As<SliceOp>()->starts[axis];
  for (const Value& part : parts) {
    const Value slice = WithoutReshape(part);
    const auto* op = slice.node().As<SliceOp>();
    if (op == nullptr || *op != expected || slice.input(0) != whole || slice.shape() != sliced ||
        part.shape() != parts[0].shape()) {
      return std::nullopt;
    }
    expected.starts[axis] = expected.starts[axis] + sliced[axis];
  }
  return axis;
}

std::optional<Value> AsView(const std::vector<Value>& parts, int joined_axis, const Dims& shape) {
  const std::optional<int> axis = SlicedAxisOf(parts);
  if (!axis.has_value()) return std::nullopt;
  const Value first = WithoutReshape(parts[0]);
  Value source = first.input(0);
  while (source.node().IsView()) source = source.input(0);
  // The columns of inputs are traced through concatenations, to find ids and repeated features.
  if (!source.node().Is<KernelOp>() || first.rank() == kMaxRank) return std::nullopt;

  const Dim count = std::ssize(parts);
  const Value all = Slice(first.input(0), *axis, first.node().As<SliceOp>()->starts[*axis],
                          count * first.shape()[*axis]);
  const auto from = std::ssize(LongAxes(first.shape(), *axis));
  const auto to = std::ssize(LongAxes(parts[0].shape(), joined_axis));
  Dims split = LongAxes(first.shape(), first.rank());
  split.insert(split.begin() + from, count);
  std::vector<int> order(split.size());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, static_cast<int>(from));
  return Reshape(Transpose(Reshape(all, split), order), shape);
}

}  // namespace

absl::StatusOr<Graph> RejoinSlices(const Graph& graph) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (!node.Is<ConcatOp>() || node.type != DType::kFloat32 || node.constant) return std::nullopt;
    std::vector<Value> parts;
    for (const NodeId input : node.inputs) parts.push_back(rewriter.Copied(input));
    return AsView(parts, node.As<ConcatOp>()->axis, node.shape);
  });
}

}  // namespace larder::graph
