// The import makes a lookup only of a Gather that reads a float32 or float16 matrix directly. This
// pass finds the other gathers of rows that come from weights, so that those weights become tables
// instead of being held, and perhaps transformed, whole.

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/algebra/factors.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Smaller weights, such as a list of each feature's first id, are cheaper to hold than to look up.
constexpr int64_t kLargestPlainWeight = 256;
// Each gather gets its own copy of the function, so this bounds the growth of the graph.
constexpr size_t kLongestFunction = 256;

// A node that has a part for each row of a table.
struct RowNode {
  Factor rows;
  // Whether each input has such parts too. If not, all rows read the same values of that input.
  std::vector<bool> follows;
};

// The nodes from the weights to a gather's data.
using RowFunction = std::map<NodeId, RowNode>;

// The positions, in any shape, if the node gathers whole rows of a constant.
std::optional<NodeId> RowIdsOf(const Graph& graph, const Node& node) {
  const auto* gather = node.As<GatherSpec>();
  if (gather == nullptr || gather->axis != 0 || node.constant) return std::nullopt;
  const Node& data = graph.nodes[node.inputs[0]];
  const Node& indices = graph.nodes[node.inputs[1]];
  const NodeId ids = indices.Is<BroadcastOp>() ? indices.inputs[0] : node.inputs[1];
  const Dims& shape = graph.nodes[ids].shape;
  const bool takes_rows =
      data.constant && shape[0] == node.shape[0] &&
      Product(absl::MakeConstSpan(shape).subspan(1)) == 1 &&
      std::equal(node.shape.begin() + 1, node.shape.end(), data.shape.begin() + 1);
  return takes_rows ? std::optional(ids) : std::nullopt;
}

// Empty unless each row of `data` is computed from the same row of weights, one of them large.
std::optional<RowFunction> FindRowFunction(const Graph& graph, NodeId data,
                                           absl::Span<const std::string> dense) {
  if (Product(graph.nodes[data].shape) == 0) return std::nullopt;
  RowFunction function = {{data, {FactorOf(graph.nodes[data].shape, 0)}}};
  bool has_large_weight = false;
  // Inputs come before their readers, so this also visits the entries that it adds.
  for (auto entry = function.end(); entry != function.begin();) {
    auto& [id, row_node] = *--entry;
    const Node& node = graph.nodes[id];
    if (function.size() > kLongestFunction) return std::nullopt;
    if (!AxisHolding(row_node.rows, node.shape)) return std::nullopt;
    if (const auto* weight = node.As<WeightOp>()) {
      if (row_node.rows != FactorOf(node.shape, 0) || std::ranges::count(dense, weight->name) > 0)
        return std::nullopt;
      has_large_weight |= Product(node.shape).constant() > kLargestPlainWeight;
      continue;
    }
    const std::optional<std::vector<Source>> sources = SourcesOf(graph, node, row_node.rows);
    if (!sources.has_value()) return std::nullopt;
    for (size_t i = 0; i < sources->size(); ++i) {
      const Source& rows = (*sources)[i];
      row_node.follows.push_back(rows.has_value());
      if (rows && function.try_emplace(node.inputs[i], RowNode{*rows}).first->second.rows != *rows)
        return std::nullopt;
    }
  }
  return has_large_weight ? std::optional(function) : std::nullopt;
}

// Keeps only the functions whose nodes nothing else needs whole, since moving a lookup would
// otherwise add work and save no memory. `functions` has an entry for each gather.
void KeepPrivateFunctions(const Graph& graph, std::map<NodeId, RowFunction>& functions) {
  const std::vector<int> uses = CountUses(graph);
  for (size_t dropped = 1; dropped > 0 && !functions.empty();) {
    // Each is a reader and the position of one of its inputs.
    std::set<std::pair<NodeId, size_t>> row_reads;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (graph.nodes[id].Is<LookupOp>() || functions.contains(id)) row_reads.insert({id, 0});
    }
    for (const auto& [gather, function] : functions) {
      for (const auto& [id, row_node] : function) {
        for (size_t i = 0; i < row_node.follows.size(); ++i) {
          if (row_node.follows[i]) row_reads.insert({id, i});
        }
      }
    }
    std::vector<int> whole_uses = uses;
    for (const auto& [reader, input] : row_reads) --whole_uses[graph.nodes[reader].inputs[input]];
    dropped = std::erase_if(functions, [&](const auto& entry) {
      return std::ranges::any_of(entry.second,
                                 [&](const auto& each) { return whole_uses[each.first] > 0; });
    });
  }
}

Value ApplyToRows(Rewriter& rewriter, const RowFunction& function, Value ids) {
  const Dim count = ids.shape()[0];
  std::map<NodeId, Value> results;
  for (const auto& [id, row_node] : function) {
    const Node& node = rewriter.old_node(id);
    const Dims shape = Resized(node.shape, row_node.rows, count);
    std::vector<Value> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      inputs.push_back(row_node.follows[i] ? results.at(node.inputs[i])
                                           : rewriter.Copied(node.inputs[i]));
    }
    results.emplace(
        id, node.Is<WeightOp>()
                ? Reshape(Cast(Lookup(WithoutReshape(rewriter.Copied(id)), ids, {.count = count}),
                               node.type),
                          shape)
                : Reapply(rewriter.builder(), node, inputs, shape));
  }
  return results.rbegin()->second;
}

}  // namespace

absl::StatusOr<Graph> MoveLookupsUp(Graph graph, absl::Span<const std::string> dense) {
  std::map<NodeId, RowFunction> functions;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!RowIdsOf(graph, graph.nodes[id]).has_value()) continue;
    if (std::optional<RowFunction> function =
            FindRowFunction(graph, graph.nodes[id].inputs[0], dense))
      functions.emplace(id, *std::move(function));
  }
  KeepPrivateFunctions(graph, functions);
  if (functions.empty()) return graph;
  std::set<NodeId> moved;
  for (const auto& [gather, function] : functions) {
    for (const auto& [id, row_node] : function) moved.insert(id);
  }
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (const auto* weight = node.As<WeightOp>(); weight != nullptr && moved.contains(id)) {
      const Dims matrix = {node.shape[0], Product(absl::MakeConstSpan(node.shape).subspan(1))};
      return Reshape(rewriter.builder().Add(WeightOp{.name = weight->name, .indirect = true}, {},
                                            node.type, matrix),
                     node.shape);
    }
    const auto function = functions.find(id);
    if (function == functions.end()) return std::nullopt;
    return ApplyToRows(rewriter, function->second,
                       Flatten(rewriter.Copied(*RowIdsOf(graph, node))));
  });
}

}  // namespace larder::graph
