// ONNX wants the channels before the steps for a convolution, and the steps before the batch for a
// recurrent layer, so exporters transpose back and forth. An operation on a transposed value is
// done here on the value as it lies, and its result is transposed instead. The transposes thus move
// down the graph until they cancel.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/algebra/memory_order.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// The memory order of the operands, if they all have the same one and it is not the plain order.
// Constants and broadcasts are cheap to read in any order.
std::optional<AxisOrder> SharedTransposition(absl::Span<const Value> operands) {
  std::optional<AxisOrder> shared;
  for (const Value& operand : operands) {
    if (operand.node().constant || operand.node().Is<BroadcastOp>()) continue;
    AxisOrder order = MemoryOrderOf(operand);
    if (std::ranges::is_sorted(order) || shared.value_or(order) != order) return std::nullopt;
    shared = std::move(order);
  }
  return shared;
}

// For a map or a concatenation of `operands`, whose result has `shape`.
std::optional<Value> ComputeInMemoryOrder(const Node& node, std::vector<Value> operands,
                                          const Dims& shape) {
  const std::optional<AxisOrder> shared = SharedTransposition(operands);
  if (!shared.has_value()) return std::nullopt;
  const AxisOrder order = Completed(*shared, shape);
  Op op = node.op;
  if (auto* concat = std::get_if<ConcatOp>(&op)) {
    if (std::ranges::count(*shared, concat->axis) == 0) return std::nullopt;
    concat->axis = Inverted(order)[concat->axis];
  }
  for (Value& operand : operands) operand = Permuted(operand, order);
  Builder& builder = operands.front().builder();
  return Transpose(builder.Add(std::move(op), operands, node.type, PermutedDims(shape, order)),
                   Inverted(order));
}

bool IsPositionFreeMap(const Node& node) {
  const auto* map = node.As<MapSpec>();
  return map != nullptr && std::ranges::count(map->steps, MapOp::kPosition, &MapStep::op) == 0;
}

// How many leading axes of `x` have `count` elements together.
std::optional<int> LeadingAxesWith(Value x, const Dim& count) {
  for (int axes = 0; x.element_count() != 0 && axes <= x.rank(); ++axes) {
    if (Product(absl::MakeConstSpan(x.shape()).first(axes)) == count) return axes;
  }
  return std::nullopt;
}

std::optional<Value> ReduceInMemoryOrder(const Node& node, Value lines) {
  const ReduceOp op = node.As<ReduceSpec>()->op;
  const Value x = WithoutReshape(lines);
  const AxisOrder long_axes = MemoryOrderOf(x);
  if (op >= ReduceOp::kFirstArgMax || std::ranges::is_sorted(long_axes)) return std::nullopt;
  const std::optional<int> begin = LeadingAxesWith(x, lines.shape()[0]);
  const std::optional<int> end = LeadingAxesWith(x, lines.shape()[0] * lines.shape()[1]);
  if (!begin.has_value() || !end.has_value()) return std::nullopt;
  const AxisOrder order = Completed(long_axes, x.shape());
  std::vector<int> axes;
  for (int place = 0; place < x.rank(); ++place) {
    if (order[place] >= *begin && order[place] < *end && x.shape()[order[place]] != 1)
      axes.push_back(place);
  }
  if (axes.empty() || axes.back() - axes.front() >= std::ssize(axes)) return std::nullopt;
  return Reshape(Permuted(Reduce(op, Permuted(x, order), axes), Inverted(order)), node.shape);
}

class TransposeSinker {
 public:
  // `batch` is the length of the batch axis.
  TransposeSinker(Rewriter& rewriter, const Dim& batch) : rewriter_(rewriter), batch_(batch) {}

  std::optional<Value> Rewrite(const Node& node) {
    if (node.constant || node.inputs.empty()) return std::nullopt;
    std::vector<Value> operands;
    for (const NodeId input : node.inputs) operands.push_back(rewriter_.Copied(input));
    if (const auto* transpose = node.As<TransposeOp>())
      return Cancel(operands[0], transpose->order);
    if (node.Is<ReduceSpec>()) return ReduceInMemoryOrder(node, operands[0]);
    if (node.Is<ConcatOp>()) return ComputeInMemoryOrder(node, operands, node.shape);
    if (IsPositionFreeMap(node)) {
      const std::optional<Value> sunk = ComputeInMemoryOrder(node, operands, node.shape);
      return sunk.has_value() ? sunk : MapRowsBatchFirst(node, operands);
    }
    const bool is_layer = node.Is<MatMulSpec>() && node.rank() == 2 && operands[1].node().constant;
    if (is_layer) {
      if (const std::optional<Value> rows = OuterProductAsRows(node.inputs[0]))
        return MatMul(Reshape(*rows, operands[0].shape()), operands[1]);
    }
    if (is_layer || node.Is<NormalizeSpec>()) return ComputeRowsBatchFirst(node, operands);
    return std::nullopt;
  }

 private:
  static std::optional<Value> Cancel(Value x, const AxisOrder& order) {
    if (std::ranges::is_sorted(MemoryOrderOf(x))) return std::nullopt;
    const Value composed = Transpose(x, order);
    return std::ranges::is_sorted(MemoryOrderOf(composed)) ? Permuted(x, order) : composed;
  }

  // If the rows of `matrix` merge axes of a value that lies with the batch first, but do not have
  // the batch first, returns those axes in memory order. Such rows cannot be cut into tiles.
  std::optional<AxisOrder> BatchFirstOrderOfRows(Value matrix) const {
    const Value x = WithoutReshape(matrix);
    AxisOrder order = MemoryOrderOf(x);
    if (matrix.rank() != 2 || std::ranges::is_sorted(order)) return std::nullopt;
    const std::optional<int> row_axes = LeadingAxesWith(x, matrix.shape()[0]);
    if (!row_axes.has_value()) return std::nullopt;
    std::erase_if(order, [&](int axis) { return axis >= *row_axes; });
    if (std::ranges::is_sorted(order) || x.shape()[order.front()] != batch_) return std::nullopt;
    return Completed(order, Dims(*row_axes));
  }

  // For a kernel that computes each row of its result from that row of its first operand.
  std::optional<Value> ComputeRowsBatchFirst(const Node& node, std::vector<Value> operands) const {
    std::optional<AxisOrder> order = BatchFirstOrderOfRows(operands[0]);
    if (!order.has_value()) return std::nullopt;
    const Value x = WithoutReshape(operands[0]);
    AxisOrder whole = *order;
    while (std::ssize(whole) < x.rank()) whole.push_back(static_cast<int>(whole.size()));
    operands[0] = Reshape(Permuted(x, whole), operands[0].shape());
    Dims shape = PermutedDims(x.shape(), *order);
    shape.push_back(node.shape[1]);
    order->push_back(static_cast<int>(order->size()));
    const Value y = rewriter_.builder().Add(node.op, operands, node.type, node.shape);
    return Reshape(Transpose(Reshape(y, std::move(shape)), Inverted(*order)), node.shape);
  }

  // For a map of such rows and of operands that are the same in every row, such as a Gemm's bias.
  std::optional<Value> MapRowsBatchFirst(const Node& node, std::vector<Value> operands) const {
    const auto rows = std::ranges::find_if(
        operands, [&](Value operand) { return BatchFirstOrderOfRows(operand).has_value(); });
    if (rows == operands.end()) return std::nullopt;
    const Dims& shape = WithoutReshape(*rows).shape();
    for (Value& operand : operands) {
      if (operand.node().Is<BroadcastOp>() && operand.input(0).shape()[0] == 1 &&
          shape.back() == node.shape[1]) {
        operand = BroadcastTo(Flatten(operand.input(0)), shape);
      } else if (WithoutReshape(operand).shape() == shape) {
        operand = WithoutReshape(operand);
      } else {
        return std::nullopt;
      }
    }
    const std::optional<Value> sunk = ComputeInMemoryOrder(node, std::move(operands), shape);
    return sunk.has_value() ? std::optional(Reshape(*sunk, node.shape)) : std::nullopt;
  }

  // Here a transpose moves up instead. If a layer's input is the transpose of a map of broadcasts,
  // as xDeepFM's outer product is, it is far cheaper to transpose the map's small operands.
  std::optional<Value> OuterProductAsRows(NodeId input) const {
    std::optional<NodeId> source = rewriter_.SoleSource(input);
    if (!source.has_value() || !rewriter_.old_node(*source).Is<TransposeOp>()) return std::nullopt;
    std::optional<AxisOrder> order = Completed({}, rewriter_.old_node(*source).shape);
    while (const auto* transpose = rewriter_.old_node(*source).As<TransposeOp>()) {
      for (int& axis : *order) axis = transpose->order[axis];
      const NodeId view = rewriter_.old_node(*source).inputs[0];
      source = rewriter_.SoleSource(view);
      if (!source.has_value()) return std::nullopt;
      order = OrderBeforeReshape(rewriter_.old_node(*source).shape, rewriter_.old_node(view).shape,
                                 *order);
      if (!order.has_value()) return std::nullopt;
    }
    const Node& map = rewriter_.old_node(*source);
    if (!IsPositionFreeMap(map)) return std::nullopt;
    Builder& builder = rewriter_.builder();
    const Dims shape = PermutedDims(map.shape, *order);
    std::vector<Value> factors;
    for (const NodeId old : map.inputs) {
      const Value wide = rewriter_.Copied(old);
      if (!wide.node().Is<BroadcastOp>()) return std::nullopt;
      factors.push_back(BroadcastTo(InPlainOrder(Permuted(wide.input(0), *order)), shape));
    }
    return builder.Add(map.op, factors, map.type, shape);
  }

  // Copies a transposed value, by a cast to its own type.
  static Value InPlainOrder(Value x) {
    if (std::ranges::is_sorted(MemoryOrderOf(x))) return x;
    const MapSpec copy = {{x.type()}, {{.op = MapOp::kCast, .type = x.type()}}};
    return x.builder().Add(KernelOp{copy}, {x}, x.type(), x.shape());
  }

  Rewriter& rewriter_;
  const Dim& batch_;
};

}  // namespace

absl::StatusOr<Graph> SinkTransposes(const Graph& graph) {
  const auto is_transpose = [](const Node& node) {
    return !node.constant && node.Is<TransposeOp>();
  };
  if (std::ranges::none_of(graph.nodes, is_transpose)) return graph;
  const Dims& result = graph.nodes[graph.outputs.front().node].shape;
  const Dim batch = result.empty() ? 0 : result.front();
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) {
    return TransposeSinker(rewriter, batch).Rewrite(graph.nodes[id]);
  });
}

}  // namespace larder::graph
