#include "flow/graph/passes/repeated_fields.h"

#include <algorithm>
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
constexpr int64_t kMostColumns = 1024;

Columns ColumnsReadBy(const Node& user, const Node& input) {
  const auto* slice = user.As<SliceOp>();
  if (slice == nullptr || user.rank() != 2 || !input.shape[1].constant().has_value() ||
      slice->steps[1] != 1 || user.shape[1] == input.shape[1])
    return kWholeInput;
  const std::optional<int64_t> begin = slice->starts[1].constant();
  const std::optional<int64_t> count = user.shape[1].constant();
  if (!begin.has_value() || count.value_or(0) == 0 || *begin < 0 ||
      !ProvablyAtMost(*begin + *count, input.shape[1]))
    return kWholeInput;
  return {*begin, *begin + *count};
}

// Models that keep all features in one table add an offset to each column of their ids.
bool AddsToEachColumn(const Graph& graph, const Node& user) {
  const auto* map = user.As<MapSpec>();
  if (map == nullptr || map->steps.size() != 1 || map->steps[0].op != MapOp::kAdd ||
      user.rank() != 2 || IsFloatingPoint(user.type)) {
    return false;
  }
  return std::ranges::any_of(user.inputs, [&](NodeId id) {
    const Node& term = graph.nodes[id].Is<BroadcastOp>() ? graph.nodes[graph.nodes[id].inputs[0]]
                                                         : graph.nodes[id];
    return term.constant && term.shape[1] == user.shape[1];
  });
}

// If the node lays the looked-up rows of each input row side by side, as features for a dense
// layer, returns their ids.
std::optional<NodeId> IdsOfFlattenedRows(const Graph& graph, const Node& node) {
  if (!node.Is<ReshapeOp>() || node.rank() != 2) return std::nullopt;
  const Node& lookup = graph.nodes[node.inputs[0]];
  if (!lookup.Is<LookupOp>() || !graph.nodes[lookup.inputs[1]].Is<ReshapeOp>()) return std::nullopt;
  return graph.nodes[lookup.inputs[1]].inputs[0];
}

// Maps each input that can have several rows to itself. Also maps to it the results of elementwise
// operations on that input and constants, such as a cast, since they repeat wherever it does.
std::map<NodeId, NodeId> InputsBehind(const Graph& graph) {
  std::map<NodeId, NodeId> sources;
  const auto varies = [&](NodeId id) {
    const Node& node = graph.nodes[id];
    return !(node.Is<BroadcastOp>() ? graph.nodes[node.inputs[0]] : node).constant;
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.Is<InputOp>() && node.rank() > 0 && !ProvablyAtMost(node.shape[0], 1))
      sources[id] = id;
    if (!node.Is<MapSpec>() || std::ranges::count_if(node.inputs, varies) != 1) continue;
    const auto source = sources.find(*std::ranges::find_if(node.inputs, varies));
    if (source != sources.end() && graph.nodes[source->second].shape == node.shape)
      sources[id] = source->second;
  }
  return sources;
}

// Puts a matrix together again, with the `repeated` ranges of columns taken from its first row.
Value WithColumnsBroadcast(Value x, Value first_row, const std::set<Columns>& repeated) {
  std::vector<bool> is_repeated(x.shape()[1].constant().value());
  for (const auto& [begin, end] : repeated)
    std::fill(is_repeated.begin() + begin, is_repeated.begin() + end, true);
  std::vector<Value> parts;
  for (int64_t begin = 0, end = 0; begin < std::ssize(is_repeated); begin = end) {
    while (end < std::ssize(is_repeated) && is_repeated[end] == is_repeated[begin]) ++end;
    const Value part = Slice(is_repeated[begin] ? first_row : x, 1, begin, end - begin);
    parts.push_back(BroadcastTo(part, {x.shape()[0], end - begin}));
  }
  return Concat(parts, 1);
}

}  // namespace

std::vector<program::Field> FindFields(const Graph& graph) {
  const std::vector<NodeId> inputs = InputsOf(graph);
  const std::map<NodeId, NodeId> sources = InputsBehind(graph);
  const bool has_one_input_of_ids = std::ranges::count_if(inputs, [&](NodeId id) {
                                      return !IsFloatingPoint(graph.nodes[id].type);
                                    }) == 1;
  std::map<NodeId, std::set<Columns>> read;
  const auto read_each_column = [&](NodeId input) {
    const Dims& shape = graph.nodes[input].shape;
    if (shape.size() != 2 || !ProvablyAtMost(shape[1], kMostColumns)) return;
    for (int64_t column = 0; column < shape[1].constant().value_or(0); ++column)
      read[input].emplace(column, column + 1);
  };
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& user = graph.nodes[id];
    if (const auto ids = sources.find(IdsOfFlattenedRows(graph, user).value_or(-1));
        ids != sources.end() && has_one_input_of_ids) {
      read_each_column(ids->second);
    }
    for (const NodeId operand : user.inputs) {
      const auto source = sources.find(operand);
      if (source == sources.end()) continue;
      if (AddsToEachColumn(graph, user)) read_each_column(source->second);
      if (!sources.contains(id))
        read[source->second].insert(ColumnsReadBy(user, graph.nodes[operand]));
    }
  }
  std::vector<program::Field> fields;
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
  for (const program::Field& field : fields) {
    const NodeId input = inputs.at(field.input());
    const Dims& shape = graph.nodes[input].shape;
    const int64_t columns = shape.size() == 2 ? shape[1].constant().value_or(0) : 0;
    if (shape.empty() || field.end() > columns)
      return absl::DataLossError("an input lacks a field");
    repeated[input].emplace(field.begin(), field.end());
  }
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
    const auto own = repeated.find(id);
    if (own == repeated.end()) return std::nullopt;
    // The input stays even if nothing reads it any more, since it tells the number of rows.
    const Value input = rewriter.Copy(node);
    if (own->second.contains(kWholeInput)) return BroadcastTo(first_rows.at(id), node.shape);
    return WithColumnsBroadcast(input, first_rows.at(id), own->second);
  });
}

}  // namespace larder::graph
