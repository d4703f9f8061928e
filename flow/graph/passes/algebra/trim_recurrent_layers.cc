// The import gives a recurrent layer two kernels, one for every step and one for the last states.
// This pass leaves one of them wherever it can: the second if the model reads one step of each row,
// and otherwise the first.

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/algebra.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

constexpr int kStepAxis = 1;

// The live kernels of one direction of a layer.
struct LayerKernels {
  std::optional<NodeId> every_step;
  std::optional<NodeId> last;
};

class RecurrentTrimmer {
 public:
  explicit RecurrentTrimmer(const Graph& graph) : graph_(graph), uses_(CountUses(graph)) {
    for (NodeId id = 0; id < graph.size(); ++id) {
      const Node& node = graph.nodes[id];
      if (const auto* spec = node.As<RecurrentSpec>()) {
        LayerKernels& kernels = layers_[KeyOf(node)];
        std::optional<NodeId>& kernel = spec->every_step ? kernels.every_step : kernels.last;
        kernel = kernel.value_or(id);
      }
      if (TakesLastHiddenState(node)) ++last_state_uses_[node.inputs[0]];
    }
  }

  bool has_layers() const { return !layers_.empty(); }

  std::optional<Value> Rewrite(Rewriter& rewriter, NodeId id) {
    const Node& node = graph_.nodes[id];
    if (node.Is<GatherSpec>()) return StopAtGatheredStep(rewriter, node);
    const auto* spec = node.As<RecurrentSpec>();
    if (spec == nullptr) return std::nullopt;
    const std::optional<NodeId> steps = layers_.at(KeyOf(node)).every_step;
    std::optional<Value> hidden;
    if (spec->every_step) {
      if (!GivesOnlyLastHiddenState(id)) return std::nullopt;
      const Value last = AddLastStates(rewriter, node, std::nullopt);
      last_states_.emplace(id, last);
      hidden = Slice(last, kStepAxis, 0, 1);
    } else if (!steps.has_value() || *steps > id) {
      return std::nullopt;
    } else if (const auto last = last_states_.find(*steps); last != last_states_.end()) {
      return last->second;
    } else if (spec->cell != RecurrentCell::kLstm || GivesOnlyLastHiddenState(id)) {
      hidden = LastOfSteps(rewriter, *steps);
    } else {
      return std::nullopt;
    }
    // The users take nothing but the last hidden state, so it may stand at every position.
    return BroadcastTo(*hidden, node.shape);
  }

 private:
  using Key = std::tuple<std::vector<NodeId>, RecurrentCell, bool>;

  static Key KeyOf(const Node& node) {
    return {node.inputs, node.As<RecurrentSpec>()->cell, node.As<RecurrentSpec>()->reverse};
  }

  bool TakesLastHiddenState(const Node& user) const {
    const auto* slice = user.As<SliceOp>();
    if (slice == nullptr) return false;
    const Node& layer = graph_.nodes[user.inputs[0]];
    const auto* spec = layer.As<RecurrentSpec>();
    if (spec == nullptr || user.shape[kStepAxis] != 1) return false;
    if (!spec->every_step || spec->reverse) return slice->starts[kStepAxis] == 0;
    return !spec->has_lengths && slice->starts[kStepAxis] == layer.shape[kStepAxis] - 1;
  }

  bool GivesOnlyLastHiddenState(NodeId id) { return last_state_uses_[id] == uses_[id]; }

  // Adds the layer's kernel for the last states. `lengths` are for a layer that has none.
  static Value AddLastStates(Rewriter& rewriter, const Node& layer, std::optional<Value> lengths) {
    RecurrentSpec spec = *layer.As<RecurrentSpec>();
    spec.every_step = false;
    spec.has_lengths |= lengths.has_value();
    std::vector<Value> inputs;
    for (const NodeId input : layer.inputs) inputs.push_back(rewriter.Copied(input));
    if (lengths.has_value()) inputs.insert(inputs.end() - ConstantCountOf(spec), *lengths);
    return rewriter.builder().Add(KernelOp{spec}, inputs, layer.type,
                                  {layer.shape[0], StateCountOf(spec.cell), layer.shape[2]});
  }

  Value LastOfSteps(Rewriter& rewriter, NodeId steps) const {
    const Node& layer = graph_.nodes[steps];
    const RecurrentSpec& spec = *layer.As<RecurrentSpec>();
    const Value all = rewriter.Copied(steps);
    if (spec.reverse) return Slice(all, kStepAxis, 0, 1);
    if (!spec.has_lengths) return Slice(all, kStepAxis, layer.shape[kStepAxis] - 1, 1);
    // A row without steps takes position -1, which holds zeros like all its positions.
    const Value positions = Reshape(rewriter.Copied(layer.inputs[2]) + -1, {layer.shape[0], 1, 1});
    return TakeAlongAxis(all, BroadcastTo(positions, {layer.shape[0], 1, layer.shape[2]}),
                         kStepAxis);
  }

  // A model that pads its histories picks the step of each row's last item. The layer need not run
  // past that step.
  std::optional<Value> StopAtGatheredStep(Rewriter& rewriter, const Node& gather) const {
    const Node& layer = graph_.nodes[gather.inputs[0]];
    const auto* spec = layer.As<RecurrentSpec>();
    if (spec == nullptr || !spec->every_step || spec->reverse || spec->has_lengths ||
        uses_[gather.inputs[0]] != 1 || layers_.at(KeyOf(layer)).last.has_value() ||
        gather.As<GatherSpec>()->axis != kStepAxis) {
      return std::nullopt;
    }
    const Dim& rows = layer.shape[0];
    const Value indices = rewriter.Copied(gather.inputs[1]);
    if (!indices.node().Is<BroadcastOp>() || indices.input(0).shape() != Dims{rows, 1, 1} ||
        gather.shape != Dims{rows, 1, layer.shape[2]}) {
      return std::nullopt;
    }
    const Value lengths =
        LinearPositions({Flatten(indices.input(0))}, {layer.shape[kStepAxis]}) + 1;
    return Slice(AddLastStates(rewriter, layer, lengths), kStepAxis, 0, 1);
  }

  const Graph& graph_;
  const std::vector<int> uses_;
  std::map<Key, LayerKernels> layers_;
  // For each kernel, how many of its uses take only its last hidden state.
  std::map<NodeId, int> last_state_uses_;
  // The kernels that have replaced kernels for every step.
  std::map<NodeId, Value> last_states_;
};

}  // namespace

absl::StatusOr<Graph> TrimRecurrentLayers(const Graph& graph) {
  RecurrentTrimmer trimmer(graph);
  if (!trimmer.has_layers()) return graph;
  return Rewriter::Apply(
      graph, [&](Rewriter& rewriter, NodeId id) { return trimmer.Rewrite(rewriter, id); });
}

}  // namespace larder::graph
