// When a stack of products has few rows, as attention from one query has, its right operand is far
// larger than its left. Work on the right operand is therefore moved to the left:
//
//   a * (b * scalar)      becomes  (a * scalar) * b
//   a * (x * w + bias)    becomes  (a * x) * w + sum(a) * bias      for the values
//   a * (x * w + bias)'   becomes  (a * w') * x' + a * bias'        for the keys

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/lowering/window.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/head_views.h"
#include "flow/graph/passes/rewriter.h"
#include "flow/graph/passes/single_steps.h"

namespace larder::graph {
namespace {

// x[rows, k] * weights[k, columns] + bias[columns].
struct Projection {
  Value x;
  Value weights;
  std::optional<Value> bias;
};

std::optional<Projection> MatchUnbiased(Value y) {
  const bool projects = y.node().Is<MatMulSpec>() && y.rank() == 2 && y.input(1).node().constant;
  return projects ? std::optional(Projection{y.input(0), y.input(1)}) : std::nullopt;
}

std::optional<Projection> MatchProjection(Value y) {
  if (SingleStepOf(y.node()) != MapOp::kAdd) return MatchUnbiased(y);
  for (const int side : {0, 1}) {
    std::optional<Projection> projection = MatchUnbiased(WithoutReshape(y.input(side)));
    if (!projection.has_value()) continue;
    projection->bias = MatchLine(y.input(1 - side), projection->weights.shape()[1]);
    if (projection->bias.has_value()) return projection;
  }
  return std::nullopt;
}

// The axes whose strides step through a block without gaps, starting from `stride`. The outermost
// comes first. Only axes with a stride below `end` count.
std::vector<int> AxesFrom(Dim stride, const Dim& end, const Layout& layout) {
  std::vector<int> axes;
  while (stride != end) {
    const auto axis =
        static_cast<int>(std::ranges::find(layout.strides(), stride) - layout.strides().begin());
    if (axis == std::ssize(layout.strides()) || std::ranges::count(axes, axis) > 0) break;
    axes.insert(axes.begin(), axis);
    stride = stride * layout.shape()[axis];
  }
  return axes;
}

Dims LengthsOf(const std::vector<int>& axes, const Dims& shape) {
  Dims lengths;
  for (const int axis : axes) lengths.push_back(shape[axis]);
  return lengths;
}

// The rows of `matrix` are counted by `axes` of `stack`, just one of which is among the last two.
// Returns a stack in which that axis counts the rows, and whose other axes are in their places.
Value Stacked(Value matrix, const std::vector<int>& axes, const Dims& stack) {
  Dims split = LengthsOf(axes, stack);
  split.push_back(matrix.shape()[1]);
  Dims shape = StackOf(Dims(stack.size(), 1), 1, matrix.shape()[1]);
  std::vector<int> order;
  for (int axis = 0; axis < std::ssize(stack); ++axis) {
    const auto found = std::ranges::find(axes, axis);
    if (found == axes.end()) continue;
    order.push_back(static_cast<int>(found - axes.begin()));
    shape[std::min<size_t>(axis, stack.size() - 2)] = stack[axis];
  }
  order.push_back(static_cast<int>(axes.size()));
  return Reshape(Transpose(Reshape(matrix, split), order), shape);
}

Value SwapLastAxes(Value x) { return SwapAxes(x, x.rank() - 2, x.rank() - 1); }

// For each input column, the new products take m * (steps + width) multiplications instead of
// steps * width, at about a third of a dense layer's rate.
bool ReorderingPays(const Dim& m, const Dim& steps, const Dim& width) {
  constexpr int64_t kUsualSteps = 64;
  const Dim length = steps.constant().value_or(kUsualSteps);
  return ProvablyAtMost(3 * m * (length + width), length * width);
}

std::optional<Value> MultiplyBeforeProjecting(Value a, Value b) {
  const auto [base, layout] = WindowOf(b);
  const std::optional<Projection> projection = MatchProjection(base);
  if (!projection.has_value()) return std::nullopt;
  const Dim& columns = projection->weights.shape()[1];
  const std::vector<int> column_axes = AxesFrom(1, columns, layout);
  const std::vector<int> row_axes = AxesFrom(columns, base.element_count(), layout);
  const Dim width = Product(LengthsOf(column_axes, b.shape()));
  const Dim rows = Product(LengthsOf(row_axes, b.shape()));
  if (rows != projection->x.shape()[0] || rows * width != b.element_count() ||
      !ProvablyAtMost(0, layout.offset()) || !ProvablyAtMost(layout.offset() + width, columns)) {
    return std::nullopt;
  }
  const int last = b.rank() - 1;
  const bool gives_keys = std::ranges::count(row_axes, last) > 0;
  const int steps_axis = gives_keys ? last : last - 1;
  const int width_axis = gives_keys ? last - 1 : last;
  if (std::ranges::count(row_axes, steps_axis) == 0 ||
      std::ranges::count(column_axes, width_axis) == 0 ||
      !ReorderingPays(a.shape()[last - 1], b.shape()[steps_axis], b.shape()[width_axis])) {
    return std::nullopt;
  }

  // Both are [..., the columns of a head, the rows of `matrix`].
  const auto by_heads = [&, &layout = layout](Value matrix) {
    return Stacked(SwapLastAxes(Slice(matrix, 1, layout.offset(), width)), column_axes, b.shape());
  };
  const Value x = Stacked(projection->x, row_axes, b.shape());
  const Value weights = by_heads(projection->weights);
  // An infinity in x gives a key infinities of both signs, whose sum is NaN. The last term is zero
  // for every other key.
  const Value y = gives_keys ? MatMul(MatMul(a, weights), SwapLastAxes(x)) +
                                   SwapLastAxes(Reduce(ReduceOp::kSum, x, {last})) * 0.0
                             : MatMul(MatMul(a, x), SwapLastAxes(weights));
  if (!projection->bias.has_value()) return y;
  const Value bias = by_heads(Unsqueeze(*projection->bias, 0));
  return y +
         (gives_keys ? MatMul(a, bias) : Reduce(ReduceOp::kSum, a, {last}) * SwapLastAxes(bias));
}

// Whether the elements that a product reads of `id` seem to be computed for that product alone.
// Other nodes may read other slices.
bool HasOneReader(const Graph& graph, const std::vector<int>& uses, NodeId id) {
  while (uses[id] == 1) {
    const Node& node = graph.nodes[id];
    const std::optional<MapOp> op = SingleStepOf(node);
    if (node.Is<SliceOp>() || !(node.IsView() || op == MapOp::kMul || op == MapOp::kDiv))
      return true;
    id = node.inputs[graph.nodes[node.inputs[0]].constant ? node.inputs.size() - 1 : 0];
  }
  return false;
}

}  // namespace

absl::StatusOr<Graph> ReorderThinProducts(const Graph& graph) {
  const std::vector<int> uses = CountUses(graph);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (!node.Is<MatMulSpec>() || node.type != DType::kFloat32 || node.constant ||
        node.rank() == 2 || !HasFewRows(graph, node)) {
      return std::nullopt;
    }
    const Unscaled right = WithoutScales(rewriter, uses, node.inputs[1]);
    std::vector<Value> operands = {rewriter.Copied(node.inputs[0]), right.value};
    SeparateHeads(absl::MakeSpan(operands));
    Value a = operands[0];
    for (const Unscaled::Scale& scale : right.scales) a = Map(scale.op, {a, scale.scalar});
    const std::optional<Value> reordered = HasOneReader(graph, uses, node.inputs[1])
                                               ? MultiplyBeforeProjecting(a, operands[1])
                                               : std::nullopt;
    return Reshape(reordered.has_value() ? *reordered : MatMul(a, operands[1]), node.shape);
  });
}

}  // namespace larder::graph
