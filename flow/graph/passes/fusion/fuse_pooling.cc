#include <algorithm>
#include <optional>
#include <vector>

#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/fusion/fusion.h"
#include "flow/graph/passes/rewriter.h"
#include "flow/graph/table_rows.h"

namespace larder::graph {
namespace {

std::vector<bool> DependsOnLookup(const Graph& graph) {
  std::vector<bool> depends;
  for (const Node& node : graph.nodes) {
    depends.push_back(node.Is<LookupOp>() || std::ranges::any_of(node.inputs, [&](NodeId input) {
                        return depends[input];
                      }));
  }
  return depends;
}

std::optional<Pooling> PoolingFor(ReduceOp op, const Dim& bag_size) {
  if (op == ReduceOp::kSum) return Pooling::kSum;
  if (op == ReduceOp::kMean) return Pooling::kMean;
  // Max pooling gives zero for an empty bag, whereas ReduceMax gives minus infinity.
  if (op == ReduceOp::kMax && ProvablyAtMost(1, bag_size)) return Pooling::kMax;
  return std::nullopt;
}

// Whether the rows that `source` yields are needed by nothing else. Weights that are computed from
// other rows do not qualify either: they would hold this lookup back to a later stage.
bool IsWorthPooling(const Rewriter& rewriter, NodeId source,
                    const std::vector<bool>& after_lookup) {
  const Node& node = rewriter.old_node(source);
  if (node.Is<LookupOp>()) return true;
  const auto is_late = [&](NodeId input) { return after_lookup[input]; };
  return std::ranges::count_if(node.inputs, is_late) == 1 &&
         rewriter.SoleSource(*std::ranges::find_if(node.inputs, is_late)).has_value();
}

// The product of a row of weights, such as a mask, with a matrix of looked-up rows is a weighted
// sum.
std::optional<Value> PoolProduct(const Rewriter& rewriter, const Node& product,
                                 const std::vector<bool>& after_lookup) {
  const std::optional<NodeId> source = rewriter.SoleSource(product.inputs[1]);
  if (product.rank() < 3 || product.shape[product.rank() - 2] != 1 ||
      after_lookup[product.inputs[0]] || !source.has_value() ||
      !rewriter.old_node(*source).Is<LookupOp>()) {
    return std::nullopt;
  }
  const Value weights = Flatten(rewriter.Copied(product.inputs[0]));
  const std::optional<TableRows> rows = MatchTableRows(rewriter.Copied(product.inputs[1]));
  if (!rows.has_value() || rows->ids.shape() != weights.shape()) return std::nullopt;
  const Dim bags = Product(absl::MakeConstSpan(product.shape).first(product.rank() - 1));
  return Reshape(Lookup(rows->table, rows->ids, {.count = bags, .weights = weights}),
                 product.shape);
}

}  // namespace

absl::StatusOr<Graph> FusePooling(const Graph& graph) {
  const std::vector<bool> after_lookup = DependsOnLookup(graph);
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    const Node& node = graph.nodes[id];
    if (node.Is<MatMulSpec>()) return PoolProduct(rewriter, node, after_lookup);
    const auto* reduce = node.As<ReduceSpec>();
    if (reduce == nullptr) return std::nullopt;
    const std::optional<NodeId> source = rewriter.SoleSource(node.inputs[0]);
    if (!source.has_value() || !IsWorthPooling(rewriter, *source, after_lookup))
      return std::nullopt;

    const Value grouped = rewriter.Copied(node.inputs[0]);
    const std::optional<Pooling> pooling = PoolingFor(reduce->op, grouped.shape()[1]);
    const std::optional<TableRows> rows = MatchTableRows(grouped);
    if (!pooling.has_value() || !rows.has_value()) return std::nullopt;
    return Lookup(rows->table, rows->ids,
                  {.count = node.shape[0], .pooling = *pooling, .weights = rows->weights});
  });
}

}  // namespace larder::graph
