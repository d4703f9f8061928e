#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "flow/graph/passes/passes.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

bool CanBeReadInPlace(const Node& table, const Target& target) {
  const int64_t row_bytes = table.shape[1].constant().value_or(0) * int64_t{sizeof(float)};
  return table.type == DType::kFloat32 && target.table_row_alignment > 0 &&
         row_bytes % target.table_row_alignment == 0;
}

// Whether the node is a view that never needs a copy, whatever its input's strides are.
bool IsFreeView(const Graph& graph, const Node& node) {
  if (!node.Is<ReshapeOp>()) return node.IsView();
  const auto without_ones = [](Dims shape) {
    shape.erase(std::ranges::remove(shape, Dim(1)).begin(), shape.end());
    return shape;
  };
  return without_ones(node.shape) == without_ones(graph.nodes[node.inputs[0]].shape);
}

// Anything else that is computed from a whole table is a constant. It is computed once, at load,
// and would be too costly to compute for each batch.
std::set<NodeId> FindMultipliedTables(const Graph& graph, const Target& target) {
  std::vector<NodeId> viewed;  // For each node, the node that it is a view of, or itself.
  std::set<NodeId> tables;
  std::vector<bool> multiplied(graph.nodes.size());
  std::vector<bool> read_otherwise(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    viewed.push_back(IsFreeView(graph, node) ? viewed[node.inputs[0]] : id);
    if (viewed[id] != id) continue;
    if (node.Is<LookupOp>()) tables.insert(node.inputs[0]);
    std::vector<bool>& marks =
        node.Is<MatMulSpec>() && !node.constant ? multiplied : read_otherwise;
    for (size_t i = node.Is<LookupOp>() ? 1 : 0; i < node.inputs.size(); ++i)
      marks[viewed[node.inputs[i]]] = true;
  }
  for (const Output& output : graph.outputs) read_otherwise[viewed[output.node]] = true;
  std::erase_if(tables, [&](NodeId id) {
    return !multiplied[id] || read_otherwise[id] || !CanBeReadInPlace(graph.nodes[id], target);
  });
  return tables;
}

}  // namespace

absl::StatusOr<Graph> MarkLiveTables(Graph graph, const Target& target) {
  const std::set<NodeId> tables = FindMultipliedTables(graph, target);
  if (tables.empty()) return graph;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    if (!tables.contains(id)) return std::nullopt;
    const Node& node = graph.nodes[id];
    return rewriter.builder().Add(WeightOp{.name = node.As<WeightOp>()->name, .live = true}, {},
                                  node.type, node.shape);
  });
}

}  // namespace larder::graph
