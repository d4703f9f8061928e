// The graph is rebuilt from its inputs onwards. A node whose value would repeat itself is computed
// once and then broadcast, so the broadcast moves on to the next node, until it meets an operand
// that does vary.

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/algebra/repeats.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

class BroadcastHoister {
 public:
  explicit BroadcastHoister(Builder& builder) : repeats_(builder.graph()) {}

  Value Improve(Value x) {
    std::vector<Factor> pieces;
    for (const Factor& factor : repeats_.Of(x.id())) {
      for (const Factor& piece : PiecesOf(factor, x.shape())) pieces.push_back(piece);
    }
    Value once = x;
    Dims spread = x.shape();
    std::vector<Factor> removed;
    for (const Factor& piece : pieces) {
      const std::optional<Dims> split = Isolate(piece, spread);
      const std::optional<Value> fewer = split.has_value() ? ApplyOnce(once, piece) : std::nullopt;
      if (!fewer.has_value()) continue;
      once = *fewer;
      spread = *split;
      removed.push_back(piece);
    }
    if (once.node().Is<MapSpec>()) once = AlignWithBroadcasts(once);
    if (removed.empty()) return once;
    Dims narrow = spread;
    for (const Factor& piece : removed) narrow[AxisHolding(piece, spread).value()] = 1;
    return Reshape(BroadcastTo(Reshape(once, narrow), spread), x.shape());
  }

 private:
  // Strides cannot express a broadcast along a part of an axis, so such an operand would be copied.
  // The map's axes are split instead. Later maps follow suit, so that they can still be fused.
  Value AlignWithBroadcasts(Value map) {
    const auto counts = [](const MapStep& step) { return step.op == MapOp::kPosition; };
    if (std::ranges::any_of(map.node().As<MapSpec>()->steps, counts)) return map;
    Dims shape = map.shape();
    const auto isolate = [&](const Factor& factor) {
      for (const Factor& piece : PiecesOf(factor, shape))
        shape = Isolate(piece, shape).value_or(shape);
    };
    std::vector<Value> inputs;
    for (const NodeId id : map.node().inputs) {
      const Value input = inputs.emplace_back(map.builder(), id);
      if (input.shape() != map.shape()) return map;
      if (!input.node().Is<ReshapeOp>()) continue;
      for (const Factor& factor : repeats_.Of(id)) isolate(factor);
      const Value source = input.input(0);
      for (int axis = 0; aligned_.contains(source.id()) && axis < source.rank(); ++axis)
        isolate(FactorOf(source.shape(), axis));
    }
    if (shape == map.shape()) return map;
    for (Value& input : inputs) input = Reshape(input, shape);
    const Value aligned = Reapply(map.builder(), map.node(), inputs, shape);
    aligned_.insert(aligned.id());
    return Reshape(aligned, map.shape());
  }

  Repeats repeats_;
  std::set<NodeId> aligned_;
};

}  // namespace

absl::StatusOr<Graph> HoistBroadcasts(const Graph& graph) {
  std::optional<BroadcastHoister> hoister;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (!hoister.has_value()) hoister.emplace(rewriter.builder());
    const Node& node = graph.nodes[id];
    if (!node.Is<KernelOp, LookupOp, ConcatOp>()) return std::nullopt;
    return hoister->Improve(rewriter.Copy(node));
  });
}

}  // namespace larder::graph
