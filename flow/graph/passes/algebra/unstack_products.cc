#include <optional>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// The constant matrix, if every matrix of the stack is that one.
std::optional<Value> SharedConstant(Value stack) {
  const Dims matrix(stack.shape().end() - 2, stack.shape().end());
  const Value narrow = stack.node().Is<BroadcastOp>() ? stack.input(0) : stack;
  const bool is_shared = narrow.node().constant && narrow.element_count() == Product(matrix) &&
                         Dims(narrow.shape().end() - 2, narrow.shape().end()) == matrix;
  return is_shared ? std::optional(Reshape(narrow, matrix)) : std::nullopt;
}

}  // namespace

absl::StatusOr<Graph> UnstackProducts(const Graph& graph) {
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (!node.Is<MatMulSpec>() || node.rank() == 2 || node.constant) return std::nullopt;
    const Value a = rewriter.Copied(node.inputs[0]);
    const Value b = rewriter.Copied(node.inputs[1]);
    if (const std::optional<Value> weights = SharedConstant(b)) return MatMul(a, *weights);
    // With more than one column, the transposes would need copies.
    const std::optional<Value> weights = node.shape.back() == 1 ? SharedConstant(a) : std::nullopt;
    if (!weights.has_value()) return std::nullopt;
    return Reshape(MatMul(Squeeze(b, b.rank() - 1), SwapAxes(*weights, 0, 1)), node.shape);
  });
}

}  // namespace larder::graph
