// A slice or a gather selects positions along one factor of a value. A node joins that selection's
// region if only the region reads it, and if it treats the positions separately. The selection is
// then made on the region's inputs, and the region's nodes compute only the selected positions.

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/algebra/repeats.h"
#include "flow/graph/passes/algebra/slice_along.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Where the selection that the node `root` makes lies in another node.
struct Window {
  NodeId root = 0;
  Factor along;
  // For a gather, the factor at each of whose positions other positions are selected.
  std::optional<Factor> rows;

  friend bool operator==(const Window&, const Window&) = default;
};

// Empty for an input that is read whole.
using InputWindows = std::vector<std::optional<Window>>;

struct Member {
  NodeId id = 0;
  Window window;
  InputWindows inputs;
};

struct Region {
  int axis = 0;  // Of the root.
  Window window;
  std::vector<Member> members;  // From the root backwards.
};

// The shape in which the window's factors are axes of their own.
std::optional<Dims> Spread(const Window& window, const Dims& shape) {
  const std::optional<Dims> spread = Isolate(window.along, shape);
  return spread.has_value() && window.rows.has_value() ? Isolate(*window.rows, *spread) : spread;
}

// A selection may force a copy, which dropping a few positions would not repay.
bool DropsMuch(const Dim& kept, const Dim& length) {
  if (length.constant().has_value()) return ProvablyAtMost(kept * 4, length * 3);
  return !(length - kept).constant().has_value();
}

class RegionFinder {
 public:
  explicit RegionFinder(const Graph& graph)
      : graph_(graph), repeats_(graph), demands_(graph.nodes.size()) {}

  std::map<NodeId, Region> Run() && {
    for (const Output& output : graph_.outputs) Demand(output.node, std::nullopt);
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const Node& node = graph_.nodes[id];
      InputWindows inputs(node.inputs.size());
      const std::optional<Window>& window = demands_[id].window;
      if (const auto passed = window.has_value() ? Pass(node, *window) : std::nullopt) {
        inputs = *passed;
        regions_.at(window->root).members.push_back({id, *window, inputs});
      } else if (std::optional<Region> region = RegionAt(id)) {
        inputs[0] = region->window;
        regions_.emplace(id, *std::move(region));
      }
      for (size_t i = 0; i < inputs.size(); ++i) Demand(node.inputs[i], inputs[i]);
    }
    return std::move(regions_);
  }

 private:
  // What the node's users read of it: one window, or else everything.
  struct Demanded {
    bool by_any = false;
    std::optional<Window> window;
  };

  void Demand(NodeId id, const std::optional<Window>& window) {
    Demanded& demanded = demands_[id];
    if (!std::exchange(demanded.by_any, true)) demanded.window = window;
    if (demanded.window != window) demanded.window.reset();
  }

  std::optional<Region> RegionAt(NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.constant || !node.Is<SliceOp, GatherSpec>()) return std::nullopt;
    const Dims& whole = graph_.nodes[node.inputs[0]].shape;
    const auto axis =
        static_cast<int>(std::ranges::mismatch(whole, node.shape).in1 - whole.begin());
    if (axis == node.rank() || !DropsMuch(node.shape[axis], whole[axis])) return std::nullopt;
    const auto* gather = node.As<GatherSpec>();
    if (gather != nullptr && (gather->axis != axis || !node.shape[axis].constant().has_value()))
      return std::nullopt;

    Window window{.root = id, .along = FactorOf(whole, axis)};
    for (int other = 0; other < node.rank(); ++other) {
      if (other == axis || (whole[other] == 1 && node.shape[other] == 1)) continue;
      if (whole[other] != node.shape[other] || !SourcesOfAxis(graph_, node, other).has_value())
        return std::nullopt;
      if (gather == nullptr || IsSameAlong(node.inputs[1], other)) continue;
      if (window.rows.has_value()) return std::nullopt;
      window.rows = FactorOf(whole, other);
    }
    if (!Spread(window, whole).has_value()) return std::nullopt;
    return Region{axis, window};
  }

  bool IsSameAlong(NodeId id, int axis) {
    const Factor factor = FactorOf(graph_.nodes[id].shape, axis);
    return repeats_.Along(id, factor) == std::vector<Factor>{{1, factor.length}};
  }

  // Operations that check ids or indices must go on checking all of them. Constants cost nothing.
  bool MayShrink(const Node& node) const {
    if (node.Is<LookupOp, GatherSpec, ScatterSpec, RecurrentSpec>()) return false;
    const auto checks = [](const MapStep& step) { return step.op == MapOp::kWrapIndex; };
    const auto* map = node.As<MapSpec>();
    return (map == nullptr || std::ranges::none_of(map->steps, checks)) &&
           (node.IsView() || !node.constant);
  }

  std::optional<InputWindows> Pass(const Node& node, const Window& window) const {
    if (!MayShrink(node)) return std::nullopt;
    const auto along = SourcesOf(graph_, node, window.along);
    const auto rows = window.rows.has_value() ? SourcesOf(graph_, node, *window.rows)
                                              : std::vector<Source>(node.inputs.size());
    if (!along.has_value() || !rows.has_value()) return std::nullopt;
    // A product finds its weights packed, or in place in a table, only if it reads them whole.
    if (node.Is<MatMulSpec>() && node.rank() == 2 && (*along)[1].has_value() &&
        (!graph_.nodes[node.inputs[1]].constant || graph_.nodes[window.root].Is<GatherSpec>())) {
      return std::nullopt;
    }
    InputWindows inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Source& source = (*along)[i];
      if (!source.has_value()) continue;
      const Window passed{window.root, *source, (*rows)[i]};
      if (passed.rows.has_value() != window.rows.has_value() ||
          !Spread(passed, graph_.nodes[node.inputs[i]].shape).has_value()) {
        return std::nullopt;
      }
      inputs[i] = passed;
    }
    return inputs;
  }

  const Graph& graph_;
  Repeats repeats_;
  std::vector<Demanded> demands_;
  std::map<NodeId, Region> regions_;
};

class RegionShrinker {
 public:
  RegionShrinker(Rewriter& rewriter, const Region& region)
      : rewriter_(rewriter),
        region_(region),
        root_(rewriter.old_node(region.window.root)),
        count_(root_.shape[region.axis]) {}

  std::optional<Value> Run() {
    const bool gathers = root_.Is<GatherSpec>();
    if (gathers && (region_.members.empty() || !FindPositions())) return std::nullopt;
    for (const Member& member : std::views::reverse(region_.members)) {
      const Node& node = rewriter_.old_node(member.id);
      std::vector<Value> inputs;
      for (const std::optional<Window>& window : member.inputs) {
        const NodeId input = node.inputs[inputs.size()];
        inputs.push_back(window.has_value() ? Selected(input, *window) : rewriter_.Copied(input));
      }
      rewriter_.builder().set_origin(node.origin);
      shrunk_.emplace(member.id, Reapply(rewriter_.builder(), node, inputs,
                                         Resized(node.shape, member.window.along, count_)));
      rewriter_.builder().set_origin(root_.origin);
    }
    const Value result = Selected(root_.inputs[0], region_.window);
    // Some gather must remain to refuse a bad index.
    return gathers && !gathered_ ? std::nullopt : std::optional(result);
  }

 private:
  // Sets `positions_` to the gather's indices, as a matrix [rows, count].
  bool FindPositions() {
    std::optional<Value> indices = rewriter_.Copied(root_.inputs[1]);
    const Dims& whole = rewriter_.old_node(root_.inputs[0]).shape;
    int row_axis = -1;
    for (int axis = 0; axis < root_.rank() && indices.has_value(); ++axis) {
      if (axis == region_.axis || whole[axis] == 1) continue;
      if (FactorOf(whole, axis) == region_.window.rows) {
        row_axis = axis;
      } else {
        indices = WithoutRepeats(*indices, FactorOf(indices->shape(), axis));
      }
    }
    if (!indices.has_value()) return false;
    const Dim rows = row_axis < 0 ? 1 : whole[row_axis];
    positions_ = row_axis < region_.axis ? Reshape(*indices, {rows, count_})
                                         : SwapAxes(Reshape(*indices, {count_, rows}), 0, 1);
    return true;
  }

  Value Selected(NodeId old, const Window& window) {
    if (const auto member = shrunk_.find(old); member != shrunk_.end()) return member->second;
    const Value whole = rewriter_.Copied(old);
    if (const auto* slice = root_.As<SliceOp>()) {
      return SliceAlong(whole, window.along, slice->starts[region_.axis], count_,
                        slice->steps[region_.axis]);
    }
    const Value spread = Reshape(whole, Spread(window, whole.shape()).value());
    return Reshape(Gathered(spread, window), Resized(whole.shape(), window.along, count_));
  }

  Value Gathered(Value x, const Window& window) {
    gathered_ = true;
    const int axis = AxisHolding(window.along, x.shape()).value();
    Value positions = positions_.value();
    Dims placed(x.rank(), 1);
    placed[axis] = count_;
    if (window.rows.has_value()) {
      const int row_axis = AxisHolding(*window.rows, x.shape()).value();
      placed[row_axis] = x.shape()[row_axis];
      if (row_axis > axis) positions = SwapAxes(positions, 0, 1);
    }
    Dims shape = x.shape();
    shape[axis] = count_;
    return TakeAlongAxis(x, BroadcastTo(Reshape(positions, placed), shape), axis);
  }

  Rewriter& rewriter_;
  const Region& region_;
  const Node& root_;
  const Dim count_;
  std::optional<Value> positions_;
  bool gathered_ = false;
  std::map<NodeId, Value> shrunk_;
};

}  // namespace

absl::StatusOr<Graph> PushSlicesUp(const Graph& graph) {
  const std::map<NodeId, Region> regions = RegionFinder(graph).Run();
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const auto region = regions.find(id);
    return region == regions.end() ? std::nullopt : RegionShrinker(rewriter, region->second).Run();
  });
}

}  // namespace larder::graph
