// A concatenation costs a copy for each part that is not computed in place. These rules remove the
// copies from two forms that model libraries often write.

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "device/tensor.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

Value MoveAxis(Value x, int from, int to) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return Transpose(x, std::move(order));
}

Dims WithAxis(Dims shape, int axis, const Dim& length) {
  shape.insert(shape.begin() + axis, length);
  return shape;
}

// Equal, consecutive slices of one value, joined along any axis, are a transposition of that value.
// That is how `stack(split(x))` separates the heads of an attention.
std::optional<Value> JoinSlices(const std::vector<Value>& parts, int axis, const Dims& shape) {
  const Value first = WithoutReshape(parts[0]);
  const auto* slice = first.node().As<SliceOp>();
  if (slice == nullptr || std::max(first.rank(), parts[0].rank()) >= kMaxRank) return std::nullopt;
  const Value whole = first.input(0);
  const auto cut = static_cast<int>(std::ranges::mismatch(first.shape(), whole.shape()).in1 -
                                    first.shape().begin());
  if (cut == first.rank() || slice->steps[cut] != 1) return std::nullopt;
  const Dim& length = first.shape()[cut];
  SliceOp expected{.starts = Dims(first.rank()), .steps = std::vector<int64_t>(first.rank(), 1)};
  expected.starts[cut] = slice->starts[cut];
  Dims expected_shape = whole.shape();
  expected_shape[cut] = length;
  for (const Value part : parts) {
    const Value own = WithoutReshape(part);
    if (own.node().op != Op(expected) || own.input(0) != whole || own.shape() != expected_shape ||
        part.shape() != parts[0].shape()) {
      return std::nullopt;
    }
    expected.starts[cut] = expected.starts[cut] + length;
  }
  const Dim count = std::ssize(parts);
  const Value covered = Slice(whole, cut, slice->starts[cut], count * length);
  // If the same elements come before both axes, nothing moves.
  if (Product(absl::MakeConstSpan(shape).first(axis)) ==
      Product(absl::MakeConstSpan(whole.shape()).first(cut)))
    return Reshape(covered, shape);
  const Value stacked = MoveAxis(Reshape(covered, WithAxis(expected_shape, cut, count)), cut, 0);
  return Reshape(MoveAxis(Reshape(stacked, WithAxis(parts[0].shape(), 0, count)), 0, axis), shape);
}

class ConcatSimplifier {
 public:
  Value Join(const std::vector<Value>& parts, int axis, const Dims& shape) {
    if (const std::optional<Value> view = JoinSlices(parts, axis, shape)) return *view;
    std::vector<Value> fewer;
    for (absl::Span<const Value> rest = parts; !rest.empty();) {
      const std::optional<Value> earlier = EarlierConcatOf(rest, axis);
      const size_t count = earlier.has_value() ? earlier->node().inputs.size() : 1;
      Dims joined = rest[0].shape();
      for (const Value part : rest.subspan(1, count - 1))
        joined[axis] = joined[axis] + part.shape()[axis];
      fewer.push_back(Reshape(earlier.value_or(rest[0]), joined));
      rest.remove_prefix(count);
    }
    const Value concat = Reshape(Concat(fewer, axis), shape);
    if (concat.node().Is<ConcatOp>())
      by_first_part_.emplace(WithoutReshape(concat.input(0)).id(), concat);
    return concat;
  }

 private:
  // Finds a concatenation of the first few `parts`, in the same order of elements. Embeddings are
  // often joined once for their interactions, and again for a dense layer.
  std::optional<Value> EarlierConcatOf(absl::Span<const Value> parts, int axis) const {
    const auto earlier = by_first_part_.find(WithoutReshape(parts[0]).id());
    if (earlier == by_first_part_.end()) return std::nullopt;
    const Value concat = earlier->second;
    const auto rows_of = [](Value x, int joined) {
      return Product(absl::MakeConstSpan(x.shape()).first(joined));
    };
    const int own_axis = concat.node().As<ConcatOp>()->axis;
    for (int i = 0; i < std::ssize(concat.node().inputs); ++i) {
      if (i == std::ssize(parts) || WithoutReshape(concat.input(i)) != WithoutReshape(parts[i]) ||
          rows_of(concat.input(i), own_axis) != rows_of(parts[i], axis)) {
        return std::nullopt;
      }
    }
    return concat;
  }

  std::map<NodeId, Value> by_first_part_;
};

}  // namespace

absl::StatusOr<Graph> SimplifyConcats(const Graph& graph) {
  ConcatSimplifier simplifier;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    const auto* concat = node.As<ConcatOp>();
    if (concat == nullptr || node.constant) return std::nullopt;
    std::vector<Value> parts;
    for (const NodeId input : node.inputs) parts.push_back(rewriter.Copied(input));
    return simplifier.Join(parts, concat->axis, node.shape);
  });
}

}  // namespace larder::graph
