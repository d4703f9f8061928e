#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "device/kernel_check.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

constexpr NodeId kUnused = -1;
constexpr NodeId kShared = -2;

// Each group lists, in the graph's order, the maps that will be merged. Its key is the id of its
// last map.
using Groups = std::map<NodeId, std::vector<NodeId>>;

// A map joins the group of its users if they are all in the same group. A constant map stays apart
// from maps that vary, so that it runs only once.
Groups FormGroups(const Graph& graph) {
  std::vector<NodeId> users(graph.nodes.size(), kUnused);
  for (const Output& output : graph.outputs) users[output.node] = kShared;
  Groups groups;
  std::map<NodeId, size_t> registers;
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    const Node& node = graph.nodes[id];
    NodeId group = kShared;
    if (const auto* map = node.As<MapSpec>()) {
      const size_t needed = map->input_types.size() + map->steps.size();
      const bool joins = users[id] >= 0 && graph.nodes[users[id]].constant == node.constant &&
                         registers[users[id]] + needed <= kMaxMapRegisters;
      group = joins ? users[id] : id;
      registers[group] += needed;
      groups[group].insert(groups[group].begin(), id);
    }
    for (const NodeId input : node.inputs) {
      users[input] = users[input] == kUnused || users[input] == group ? group : kShared;
    }
  }
  return groups;
}

Value Merge(Rewriter& rewriter, const std::vector<NodeId>& members) {
  std::map<NodeId, int> register_of;
  for (const NodeId member : members) register_of[member] = 0;
  MapSpec merged;
  std::vector<Value> inputs;
  for (const NodeId member : members) {
    for (const NodeId input : rewriter.old_node(member).inputs) {
      if (!register_of.try_emplace(input, inputs.size()).second) continue;
      inputs.push_back(rewriter.Copied(input));
      merged.input_types.push_back(inputs.back().type());
    }
  }
  for (const NodeId member : members) {
    const Node& node = rewriter.old_node(member);
    std::vector<int> renamed;
    for (const NodeId input : node.inputs) renamed.push_back(register_of[input]);
    for (MapStep step : node.As<MapSpec>()->steps) {
      for (int i = 0; i < OperandCountOf(step.op); ++i)
        step.operands[i] = renamed[step.operands[i]];
      renamed.push_back(static_cast<int>(inputs.size() + merged.steps.size()));
      merged.steps.push_back(step);
    }
    register_of[member] = renamed.back();
  }
  const Node& last = rewriter.old_node(members.back());
  return rewriter.builder().Add(KernelOp{std::move(merged)}, inputs, last.type, last.shape);
}

}  // namespace

absl::StatusOr<Graph> FuseMaps(const Graph& graph) {
  const Groups groups = FormGroups(graph);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const auto group = groups.find(id);
    if (group == groups.end() || group->second.size() == 1) return std::nullopt;
    return Merge(rewriter, group->second);
  });
}

}  // namespace larder::graph
