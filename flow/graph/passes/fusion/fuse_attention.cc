// The search starts at the product with the values, and goes back through the softmax and the steps
// that scale and mask the scores, to the product of the queries and the keys. Nothing else may read
// any of those nodes.

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "device/kernel_check.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/fusion/score_builder.h"
#include "flow/graph/passes/head_views.h"
#include "flow/graph/passes/rewriter.h"
#include "flow/graph/passes/single_steps.h"

namespace larder::graph {
namespace {

// A node on the way from the softmax back to the products, and the input that continues the way.
struct Link {
  NodeId id = 0;
  int side = 0;
};

class AttentionFuser {
 public:
  AttentionFuser(Rewriter& rewriter, const std::vector<int>& uses, const Node& last)
      : rewriter_(rewriter), uses_(uses), last_(last), shape_(At(last.inputs[0]).shape) {}

  std::optional<Value> Run(const Target& target) {
    if (!MatchWeights()) return std::nullopt;
    const Node& products = At(links_.back().id);
    // A product with a constant is a dense layer.
    if (products.rank() == 2 && At(products.inputs[1]).constant) return std::nullopt;
    Unscaled queries = WithoutScales(rewriter_, uses_, products.inputs[0]);
    Unscaled keys = WithoutScales(rewriter_, uses_, products.inputs[1]);
    if (!Align(queries.value, keys.value)) return std::nullopt;
    queries.scales.insert(queries.scales.end(), keys.scales.begin(), keys.scales.end());

    for (const auto masks : {ScoreBuilder::Masks::kComputed, ScoreBuilder::Masks::kStored}) {
      ScoreBuilder scores(rewriter_, shape_, masks);
      AddSteps(queries.scales, scores);
      const AttentionSpec spec = {scores.Finish(), has_guard_};
      if (!CheckKernelSpec(spec).ok() || !target.Runs(spec)) continue;
      const int rank = last_.rank();
      std::vector<Value> inputs = {queries.value, SwapAxes(keys.value, rank - 2, rank - 1),
                                   ValuesOf(last_.inputs[1])};
      inputs.insert(inputs.end(), scores.inputs().begin(), scores.inputs().end());
      SeparateHeads(absl::MakeSpan(inputs));
      const Dims shape = StackOf(inputs[0].shape(), shape_[rank - 2], last_.shape.back());
      return Reshape(rewriter_.builder().Add(KernelOp{spec}, inputs, DType::kFloat32, shape),
                     last_.shape);
    }
    return std::nullopt;
  }

 private:
  // No exporter needs nearly as many nodes between the products and the softmax.
  static constexpr size_t kMostLinks = 24;

  const Node& At(NodeId id) const { return rewriter_.old_node(id); }

  Value ValuesOf(NodeId id) const {
    const Value values = rewriter_.Copied(id);
    return SplitAxes(values, values.shape());
  }

  // If `id` is Where(IsNaN(x), 0, x), and nothing else reads x, returns x.
  std::optional<NodeId> MatchGuard(NodeId id) const {
    const Node& select = At(id);
    if (SingleStepOf(select) != MapOp::kSelect ||
        LiteralOf(rewriter_.Copied(select.inputs[1])) != 0)
      return std::nullopt;
    const NodeId x = select.inputs[2];
    const Node& is_nan = At(select.inputs[0]);
    if (SingleStepOf(is_nan) != MapOp::kNot || uses_[select.inputs[0]] != 1) return std::nullopt;
    const Node& is_number = At(is_nan.inputs[0]);
    const bool guards = SingleStepOf(is_number) == MapOp::kEqual && uses_[is_nan.inputs[0]] == 1 &&
                        is_number.inputs == std::vector{x, x} && uses_[x] == 3;
    return guards ? std::optional(x) : std::nullopt;
  }

  bool MatchWeights() {
    std::optional<NodeId> weights = rewriter_.SoleSource(last_.inputs[0]);
    if (!weights.has_value()) return false;
    if (const std::optional<NodeId> guarded = MatchGuard(*weights)) {
      has_guard_ = true;
      weights =
          At(*guarded).Is<ReshapeOp>() ? rewriter_.SoleSource(At(*guarded).inputs[0]) : guarded;
      if (!weights.has_value()) return false;
    }
    const Node& softmax = At(*weights);
    return softmax.Is<SoftmaxSpec>() && !softmax.As<SoftmaxSpec>()->log &&
           softmax.shape[1] == shape_.back() && softmax.shape[2] == 1 &&
           FindProducts(softmax.inputs[0]);
  }

  // Adds the links from `id` on, the last of which is the products.
  bool FindProducts(NodeId id) {
    const Node& node = At(id);
    if (uses_[id] != 1 || node.constant || links_.size() == kMostLinks) return false;
    links_.push_back({id});
    if (node.Is<MatMulSpec>()) return true;
    for (const int side : SidesToFollow(node)) {
      links_.back().side = side;
      if (FindProducts(node.inputs[side])) return true;
    }
    links_.pop_back();
    return false;
  }

  std::vector<int> SidesToFollow(const Node& node) const {
    if (node.Is<ReshapeOp>()) return {0};
    if (node.Is<BroadcastOp>()) {
      // Lengths of different names meet in a broadcast, although they are nearly always equal.
      const Dims& before = At(node.inputs[0]).shape;
      const bool stretches = std::ranges::count(before, 1) != std::ranges::count(node.shape, 1);
      return stretches ? std::vector<int>{} : std::vector{0};
    }
    const std::optional<MapOp> op = SingleStepOf(node);
    if (op == MapOp::kAdd || op == MapOp::kMul) return {0, 1};
    if (op == MapOp::kSub || op == MapOp::kDiv) return {0};
    return op == MapOp::kSelect ? std::vector{1, 2} : std::vector<int>{};
  }

  // Gives the two operands of the products the leading sizes of the weights. Fails if the views of
  // the scores mix the queries or the keys with other axes.
  bool Align(Value& queries, Value& keys) const {
    Dims current = At(links_.back().id).shape;
    const auto rows_of = [](const Dims& shape) -> const Dim& { return shape[shape.size() - 2]; };
    const auto move_to = [&](const Dims& shape, Value (*view)(Value, const Dims&)) {
      queries = view(queries, StackOf(shape, rows_of(shape), queries.shape().back()));
      keys = view(keys, StackOf(shape, rows_of(keys.shape()), shape.back()));
      current = shape;
    };
    const auto reshape_to = [&](const Dims& shape) {
      if (shape.size() < 2 || shape.back() != current.back() || rows_of(shape) != rows_of(current))
        return false;
      move_to(shape, SplitAxes);
      return true;
    };
    for (const Link& link : std::views::reverse(links_)) {
      const Node& node = At(link.id);
      if (!node.Is<BroadcastOp>()) continue;
      if (!reshape_to(At(node.inputs[0]).shape)) return false;
      move_to(node.shape, BroadcastTo);
    }
    return reshape_to(shape_);
  }

  // The views between a link and the softmax, but for a reshape next to the softmax.
  ScoreBuilder::Views ViewsAfter(size_t link) const {
    ScoreBuilder::Views views;
    for (size_t i = 0; i < link; ++i) {
      const Node& node = At(links_[i].id);
      if (node.Is<BroadcastOp>() || (node.Is<ReshapeOp>() && !views.empty()))
        views.push_back(links_[i].id);
    }
    return views;
  }

  void AddSteps(const std::vector<Unscaled::Scale>& scales, ScoreBuilder& builder) const {
    ScoreBuilder::Register scores = ScoreBuilder::Products();
    for (const Unscaled::Scale& scale : scales) {
      scores = builder.AddStep({.op = scale.op}, {scores, builder.AddInput(scale.scalar)});
    }
    for (size_t link = links_.size(); link-- > 0;) {
      const Node& node = At(links_[link].id);
      if (!node.Is<MapSpec>()) continue;
      std::vector<ScoreBuilder::Register> operands;
      for (const NodeId input : node.inputs) {
        operands.push_back(std::ssize(operands) == links_[link].side
                               ? scores
                               : builder.AddOperand(input, ViewsAfter(link)));
      }
      scores = builder.AddStep(node.As<MapSpec>()->steps[0], operands);
    }
  }

  Rewriter& rewriter_;
  const std::vector<int>& uses_;
  const Node& last_;
  const Dims& shape_;  // Of the weights.
  bool has_guard_ = false;
  std::vector<Link> links_;
};

}  // namespace

absl::StatusOr<Graph> FuseAttention(const Graph& graph, const Target& target) {
  const std::vector<int> uses = CountUses(graph);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (!node.Is<MatMulSpec>() || node.type != DType::kFloat32 || node.constant ||
        HasFewRows(graph, node) || (node.rank() == 2 && graph.nodes[node.inputs[1]].constant)) {
      return std::nullopt;
    }
    return AttentionFuser(rewriter, uses, node).Run(target);
  });
}

}  // namespace larder::graph
