#include "flow/graph/lowering/placement.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "flow/graph/lowering/row_wise.h"

namespace larder::graph {
namespace {

constexpr int kNever = std::numeric_limits<int>::max();

std::vector<int> StagesOf(const Graph& graph) {
  std::vector<int> stages;
  for (const Node& node : graph.nodes) {
    int stage = 0;
    for (const NodeId input : node.inputs) {
      stage = std::max(stage, stages[input] + (graph.nodes[input].Is<LookupOp>() ? 1 : 0));
    }
    stages.push_back(stage);
  }
  return stages;
}

// For each node, the earliest stage whose lookups need it or include it.
std::vector<int> DeadlinesOf(const Graph& graph, const std::vector<int>& stages) {
  std::vector<int> deadlines(graph.nodes.size(), kNever);
  for (NodeId id = graph.size() - 1; id >= 0; --id) {
    if (graph.nodes[id].Is<LookupOp>()) deadlines[id] = stages[id];
    for (const NodeId input : graph.nodes[id].inputs) {
      deadlines[input] = std::min(deadlines[input], deadlines[id]);
    }
  }
  return deadlines;
}

// A kernel's operands may have to be rearranged first, so the device must be able to copy them.
bool DeviceCanRun(const Graph& graph, const Node& node, const Target& target) {
  const auto can_copy = [&](DType type) { return target.supports(MapSpec{.input_types = {type}}); };
  const auto* kernel = node.As<KernelOp>();
  return (kernel != nullptr ? target.supports(kernel->spec) : node.Is<ConcatOp>()) &&
         can_copy(node.type) && std::ranges::all_of(node.inputs, [&](NodeId input) {
           return can_copy(graph.nodes[input].type);
         });
}

}  // namespace

Placement Place(const Graph& graph, const Target& target) {
  Placement placement{.stage = StagesOf(graph), .order = std::vector<NodeId>(graph.nodes.size())};
  const std::vector<int> deadlines = DeadlinesOf(graph, placement.stage);
  std::vector<bool> reads_table;  // Whether a node depends on a live table.
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    const bool is_table = node.Is<WeightOp>() && node.As<WeightOp>()->live;
    reads_table.push_back(is_table || std::ranges::any_of(node.inputs, [&](NodeId input) {
                            return reads_table[input];
                          }));
    const bool computes_ids =
        deadlines[id] != kNever && placement.stage[id] == 0 && !reads_table[id];
    const bool on_device =
        !target.is_host &&
        (node.Is<LookupOp>() || is_table || (!computes_ids && DeviceCanRun(graph, node, target)));
    placement.home.push_back(on_device ? Space::kDevice : Space::kHost);
  }
  std::iota(placement.order.begin(), placement.order.end(), 0);
  const std::optional<RowWiseProof> row_wise = target.is_host ? ProveRowWise(graph) : std::nullopt;
  const auto is_row_wise = [&](NodeId id) {
    return row_wise.has_value() && deadlines[id] == kNever && row_wise->has_rows[id];
  };
  std::ranges::stable_sort(placement.order, {}, [&](NodeId id) {
    return std::pair(deadlines[id], graph.nodes[id].Is<LookupOp>() || is_row_wise(id));
  });
  if (row_wise.has_value()) placement.rows = row_wise->rows;
  placement.first_row_wise =
      graph.size() - static_cast<int>(std::ranges::count_if(placement.order, is_row_wise));
  return placement;
}

}  // namespace larder::graph
