// A match runs backwards from the scores, through reshapes, transposes and elementwise arithmetic,
// to the product. The queries are the side of the product that each line of scores belongs to, and
// the matrix is the other side.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// The scores of a smaller matrix stay in the cache, and a dense layer computes them faster.
constexpr int64_t kFewestSearchedRows = 1024;
constexpr size_t kMostAdjustments = 6;

// Nodes of the old graph. A value is `flipped` if its elements lie as [n, m], and not as [m, n].
struct ScoreMatch {
  struct Adjustment {
    MapOp op;
    std::optional<NodeId> operand;  // If empty, the operand is the number -1.
    bool flipped = false;
  };

  Dims ShapeOfNode() const { return flipped ? Dims{n, m} : Dims{m, n}; }

  Dim m;
  Dim n;
  NodeId node = 0;  // The product, once the match is complete.
  bool flipped = false;
  std::vector<Adjustment> adjustments;  // The last comes first.
};

class RowProductFuser {
 public:
  explicit RowProductFuser(const Graph& graph) : graph_(graph), users_(graph.nodes.size()) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph.nodes[id];
      if (node.Is<LookupOp>()) tables_.insert(node.inputs[0]);
      if (node.Is<WeightOp>() && node.As<WeightOp>()->live) tables_.insert(id);
      if (node.Is<ReshapeOp>()) continue;
      for (const NodeId input : node.inputs) users_[Unshaped(input)].push_back(id);
    }
    for (const Output& output : graph.outputs)
      users_[Unshaped(output.node)].push_back(kGraphOutput);
  }

  // False if no node can match, which spares most graphs a copy.
  bool MayFuse() const {
    return std::ranges::any_of(graph_.nodes, [&](const Node& node) {
      const auto is_table = [&](NodeId input) { return IsViewOfTable(input); };
      return node.Is<TopKSpec>() ||
             (node.Is<MatMulSpec>() && std::ranges::any_of(node.inputs, is_table));
    });
  }

  std::optional<Value> Rewrite(Rewriter& rewriter, NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.constant) return std::nullopt;
    if (node.Is<TopKSpec>()) return FuseTopK(rewriter, id);
    if (node.Is<MatMulSpec, MapSpec>()) return FuseAllScores(rewriter, id);
    const auto values =
        node.Is<GatherSpec>() ? best_scores_.find(Unshaped(node.inputs[1])) : best_scores_.end();
    if (values == best_scores_.end() || !TakesBestScores(id, values->first)) return std::nullopt;
    return Reshape(values->second, node.shape);
  }

 private:
  static constexpr NodeId kGraphOutput = -1;

  NodeId Unshaped(NodeId id) const {
    while (graph_.nodes[id].Is<ReshapeOp>()) id = graph_.nodes[id].inputs[0];
    return id;
  }

  // Whether `id` is the gather that turns the positions of `top` into its values.
  bool TakesBestScores(NodeId id, NodeId top) const {
    if (id == kGraphOutput || !graph_.nodes[id].Is<GatherSpec>()) return false;
    const Node& gather = graph_.nodes[id];
    const Node& selection = graph_.nodes[top];
    const int axis = gather.As<GatherSpec>()->axis;
    const auto grouped = [&](absl::Span<const Dim> shape) {
      return Dims{Product(shape.first(axis)), shape[axis], Product(shape.subspan(axis + 1))};
    };
    return Unshaped(gather.inputs[1]) == top && grouped(gather.shape) == selection.shape &&
           Unshaped(gather.inputs[0]) == Unshaped(selection.inputs[0]) &&
           grouped(graph_.nodes[gather.inputs[0]].shape) == graph_.nodes[selection.inputs[0]].shape;
  }

  // A table that is not live gets the kernel too, so that a group gives the bits of one device.
  bool IsViewOfTable(NodeId id) const {
    while (graph_.nodes[id].IsView()) id = graph_.nodes[id].inputs[0];
    return tables_.contains(id);
  }

  NodeId MatrixOf(const ScoreMatch& match) const {
    return graph_.nodes[match.node].inputs[match.flipped ? 0 : 1];
  }

  // Whether the matrix's rows are contiguous, as far as the graph shows. Otherwise they are copied.
  bool LiesInRows(const ScoreMatch& match) const {
    bool transposed = !match.flipped;
    for (const Node* node = &graph_.nodes[MatrixOf(match)]; node->IsView();
         node = &graph_.nodes[node->inputs[0]]) {
      if (const auto* transpose = node->As<TransposeOp>())
        transposed ^= transpose->order.back() != node->rank() - 1;
    }
    return !transposed;
  }

  // Continues the match at an input, unless something else needs that input's scores too.
  std::optional<ScoreMatch> MatchInput(ScoreMatch match, NodeId input) const {
    match.node = Unshaped(input);
    if (users_[match.node].size() != 1 || match.adjustments.size() > kMostAdjustments)
      return std::nullopt;
    return Match(std::move(match));
  }

  std::optional<ScoreMatch> Match(ScoreMatch match) const {
    const Node& node = graph_.nodes[match.node];
    if (node.type != DType::kFloat32 || node.constant) return std::nullopt;
    if (const auto* map = node.As<MapSpec>()) return MatchMap(match, node, *map);
    // The scores of one query lie alike in both orders.
    if (match.m == 1 && node.shape != match.ShapeOfNode()) match.flipped = !match.flipped;
    if (node.shape != match.ShapeOfNode()) return std::nullopt;
    if (node.Is<MatMulSpec>()) return match;
    match.flipped = !match.flipped;
    return node.Is<TransposeOp>() ? MatchInput(std::move(match), node.inputs[0]) : std::nullopt;
  }

  std::optional<ScoreMatch> MatchMap(const ScoreMatch& match, const Node& node,
                                     const MapSpec& map) const {
    if (map.steps.size() != 1) return std::nullopt;
    const MapStep& step = map.steps[0];
    if (step.op != MapOp::kNeg && (step.op < MapOp::kAdd || step.op > MapOp::kDiv))
      return std::nullopt;
    const int sides = step.op == MapOp::kNeg || step.op == MapOp::kDiv ? 1 : 2;
    for (int side = 0; side < sides; ++side) {
      ScoreMatch longer = match;
      // c - s is exactly s * -1 + c.
      const bool negates = step.op == MapOp::kNeg || (step.op == MapOp::kSub && side == 1);
      if (step.op != MapOp::kNeg) {
        longer.adjustments.push_back(
            {negates ? MapOp::kAdd : step.op, node.inputs[step.operands[1 - side]], match.flipped});
      }
      if (negates) longer.adjustments.push_back({MapOp::kMul});
      if (auto found = MatchInput(std::move(longer), node.inputs[step.operands[side]]))
        return found;
    }
    return std::nullopt;
  }

  Value AddKernel(Rewriter& rewriter, const ScoreMatch& match, RowProductSpec::Keep keep,
                  Dims shape) const {
    const Node& product = graph_.nodes[match.node];
    const Value left = rewriter.Copied(product.inputs[0]);
    const Value right = SwapAxes(rewriter.Copied(product.inputs[1]), 0, 1);
    std::vector<Value> inputs = {match.flipped ? right : left, match.flipped ? left : right};
    RowProductSpec spec = {.keep = keep};
    for (const auto& [op, operand, flipped] : std::views::reverse(match.adjustments)) {
      spec.adjustments.push_back(op);
      if (!operand.has_value()) {
        inputs.push_back(BroadcastTo(Scalar(left, -1), {match.m, match.n}));
      } else if (flipped) {
        inputs.push_back(SwapAxes(Reshape(rewriter.Copied(*operand), {match.n, match.m}), 0, 1));
      } else {
        inputs.push_back(Reshape(rewriter.Copied(*operand), {match.m, match.n}));
      }
    }
    return rewriter.builder().Add(KernelOp{std::move(spec)}, inputs, DType::kFloat32,
                                  std::move(shape));
  }

  // A longer match, from a later node, leaves this node's replacement dead.
  std::optional<Value> FuseAllScores(Rewriter& rewriter, NodeId id) const {
    const Node& node = graph_.nodes[id];
    if (node.rank() == 0) return std::nullopt;
    const std::optional<ScoreMatch> match =
        Match({.m = Product(absl::MakeConstSpan(node.shape).first(node.rank() - 1)),
               .n = node.shape.back(),
               .node = id});
    if (!match.has_value() || !IsViewOfTable(MatrixOf(*match)) || !LiesInRows(*match))
      return std::nullopt;
    return Reshape(AddKernel(rewriter, *match, RowProductSpec::Keep::kAll, {match->m, match->n}),
                   node.shape);
  }

  std::optional<ScoreMatch> MatchTopK(NodeId id) const {
    const NodeId scores = Unshaped(graph_.nodes[id].inputs[0]);
    const Dims& shape = graph_.nodes[graph_.nodes[id].inputs[0]].shape;
    const bool flipped = shape[2] != 1;
    const auto is_part = [&](NodeId user) { return user == id || TakesBestScores(user, id); };
    if ((flipped && shape[0] != 1) || !std::ranges::all_of(users_[scores], is_part) ||
        shape[1].constant().value_or(kFewestSearchedRows) < kFewestSearchedRows) {
      return std::nullopt;
    }
    std::optional<ScoreMatch> match =
        Match({.m = shape[flipped ? 2 : 0], .n = shape[1], .node = scores, .flipped = flipped});
    // A constant is copied only once, at load.
    if (match.has_value() && !graph_.nodes[MatrixOf(*match)].constant && !LiesInRows(*match))
      return std::nullopt;
    return match;
  }

  std::optional<Value> FuseTopK(Rewriter& rewriter, NodeId id) {
    const std::optional<ScoreMatch> match = MatchTopK(id);
    if (!match.has_value()) return std::nullopt;
    const Node& node = graph_.nodes[id];
    const Dim& k = node.shape[1];
    const Value best = AddKernel(rewriter, *match,
                                 node.As<TopKSpec>()->smallest ? RowProductSpec::Keep::kSmallest
                                                               : RowProductSpec::Keep::kLargest,
                                 {match->m, 3, k});
    const auto part = [&](int index) {
      const Value lines = Reshape(Slice(best, 1, index, 1), {match->m, k});
      return node.shape[2] == 1 ? lines : SwapAxes(lines, 0, 1);
    };
    best_scores_.emplace(id, part(0));
    Value positions = Cast(part(2), DType::kInt64);
    if (!ProvablyAtMost(match->n, RowProductSpec::kPositionBase))
      positions = positions + Cast(part(1), DType::kInt64) * RowProductSpec::kPositionBase;
    return Reshape(positions, node.shape);
  }

  const Graph& graph_;
  // For each node, the nodes that read it, directly or through reshapes.
  std::vector<std::vector<NodeId>> users_;
  std::set<NodeId> tables_;
  // For each fused top-k, its values in the new graph.
  std::map<NodeId, Value> best_scores_;
};

}  // namespace

absl::StatusOr<Graph> FuseRowProducts(const Graph& graph, const Target& target) {
  RowProductFuser fuser(graph);
  if (!target.Runs(RowProductSpec{}) || !fuser.MayFuse()) return graph;
  return Rewriter::Apply(
      graph, [&](Rewriter& rewriter, NodeId id) { return fuser.Rewrite(rewriter, id); });
}

}  // namespace larder::graph
