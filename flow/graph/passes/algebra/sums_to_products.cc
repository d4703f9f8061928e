#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "device/tensor.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/lowering/window.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/rewriter.h"
#include "flow/graph/passes/single_steps.h"

namespace larder::graph {
namespace {

// A product reads whole vectors along an axis, so a shorter axis would waste most lanes.
constexpr int kShortestVector = 8;

// Views `x` as a stack of matrices, whose leading axes are those before `axis`.
Value AsMatrices(Value x, int axis, const Dim& rows, const Dim& columns) {
  Dims shape(x.shape().begin(), x.shape().begin() + axis);
  shape.insert(shape.end(), {rows, columns});
  return Reshape(x, std::move(shape));
}

// The sum of a * b along an axis of length `n`, after which `inner` elements follow.
std::optional<Value> SumOfProducts(Value a, Value b, const Dim& n, const Dim& inner) {
  const int last = a.rank() - 1;
  const int axis = inner == 1 ? last : last - 1;
  if (axis < 1 || a.rank() == kMaxRank || a.shape() != b.shape() || a.shape()[axis] != n ||
      a.shape().back() != (inner == 1 ? n : inner) ||
      ProvablyAtMost(a.shape().back(), kShortestVector - 1)) {
    return std::nullopt;
  }
  const auto last_stride = [](Value x) { return WindowOf(x).layout.strides().back(); };
  if (last_stride(b) != 1) std::swap(a, b);
  if (last_stride(b) != 1 || last_stride(a) != (inner == 1 ? 1 : 0)) return std::nullopt;
  if (inner == 1) return MatMul(AsMatrices(a, axis, 1, n), AsMatrices(b, axis, n, 1));
  // An axis of unknown length may be empty, and then has no position to take.
  if (!ProvablyAtMost(1, inner)) return std::nullopt;
  return MatMul(AsMatrices(Slice(a, last, 0, 1), axis, 1, n), b);
}

}  // namespace

absl::StatusOr<Graph> SumsToProducts(const Graph& graph, const Target& target) {
  // An accelerator's library is slow at many tiny products.
  if (!target.is_host) return graph;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    const auto* reduce = node.As<ReduceSpec>();
    if (reduce == nullptr || *reduce != ReduceSpec{} || node.constant) return std::nullopt;
    const std::optional<NodeId> terms = rewriter.SoleSource(node.inputs[0]);
    if (!terms.has_value() || SingleStepOf(graph.nodes[*terms]) != MapOp::kMul) return std::nullopt;
    const std::vector<NodeId>& factors = graph.nodes[*terms].inputs;
    const Dims& grouped = graph.nodes[node.inputs[0]].shape;
    const std::optional<Value> product = SumOfProducts(
        rewriter.Copied(factors[0]), rewriter.Copied(factors[1]), grouped[1], grouped[2]);
    return product.has_value() ? std::optional(Reshape(*product, node.shape)) : std::nullopt;
  });
}

}  // namespace larder::graph
