#include "flow/graph/passes/repeated_fields.h"

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "flow/graph/layout_ops.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {
namespace {

// Positions along the second axis, as in a Field.
using Columns = std::pair<int64_t, int64_t>;

constexpr Columns kWholeInput = {0, 0};

Columns ColumnsReadBy(const Node& user, const Node& input) {
  const auto* slice = user.As<SliceOp>();
  if (slice == nullptr || user.rank() < 2 || user.shape[0] != input.shape[0] ||
      slice->starts[0] != 0 || slice->steps[0] != 1 || slice->steps[1] != 1) {
    return kWholeInput;
  }
  const std::optional<int64_t> begin = slice->starts[1].constant();
  const std::optional<int64_t> count = user.shape[1].constant();
  if (!begin.has_value() || count.value_or(0) == 0) return kWholeInput;
  return {*begin, *begin + *count};
}

}  // namespace

std::vector<program::Field> FindFields(const Graph& graph) {
  std::map<NodeId, std::set<Columns>> read;
  for (const Node& user : graph.nodes) {
    for (const NodeId id : user.inputs) {
      const Node& input = graph.nodes[id];
      if (input.Is<InputOp>() && input.rank() > 0 && !ProvablyAtMost(input.shape[0], 1))
        read[id].insert(ColumnsReadBy(user, input));
    }
  }
  std::vector<program::Field> fields;
  const std::vector<NodeId> inputs = InputsOf(graph);
  for (uint32_t position = 0; position < inputs.size(); ++position) {
    for (const auto& [begin, end] : read[inputs[position]]) {
      program::Field& field = fields.emplace_back();
      field.set_input(position);
      field.set_begin(begin);
      field.set_end(end);
    }
  }
  return fields;
}

absl::StatusOr<Graph> BroadcastFields(const Graph& graph, absl::Span<const program::Field> fields) {
  const std::vector<NodeId> inputs = InputsOf(graph);
  std::map<NodeId, std::set<Columns>> repeated;
  for (const program::Field& field : fields)
    repeated[inputs.at(field.input())].emplace(field.begin(), field.end());
  const auto is_repeated = [&](NodeId input, const Columns& columns) {
    return repeated.contains(input) && repeated.at(input).contains(columns);
  };
  const auto one_row_of = [](Dims shape) {
    shape[0] = 1;
    return shape;
  };

  std::map<NodeId, Value> first_rows;
  return Rewriter::Apply(graph, [&](Rewriter& rewriter, NodeId id) -> std::optional<Value> {
    Builder& builder = rewriter.builder();
    for (auto each = repeated.begin(); id == 0 && each != repeated.end(); ++each) {
      const Node& input = graph.nodes[each->first];
      first_rows.emplace(each->first,
                         builder.Add(input.op, {}, input.type, one_row_of(input.shape)));
    }
    const Node& node = graph.nodes[id];
    if (is_repeated(id, kWholeInput)) {
      rewriter.Copy(node);  // The input stays, since it tells the number of rows.
      return BroadcastTo(first_rows.at(id), node.shape);
    }
    if (!node.Is<SliceOp>()) return std::nullopt;
    const NodeId source = node.inputs[0];
    const Columns columns = ColumnsReadBy(node, graph.nodes[source]);
    if (columns == kWholeInput || !is_repeated(source, columns)) return std::nullopt;
    const Value once =
        builder.Add(node.op, {first_rows.at(source)}, node.type, one_row_of(node.shape));
    return BroadcastTo(once, node.shape);
  });
}

}  // namespace larder::graph
