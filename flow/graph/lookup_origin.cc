#include "flow/graph/lookup_origin.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace larder::graph {

LookupOrigins::LookupOrigins(const Graph& graph) : graph_(graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!node.Is<InputOp>()) continue;
    input_positions_.emplace(id, input_positions_.size());
    if (node.rank() > 0) row_counts_.insert(node.shape[0]);
  }
}

NodeId LookupOrigins::ElementSource(NodeId id) const {
  while (graph_.nodes[id].Is<ReshapeOp, MapSpec>()) {
    const std::vector<NodeId>& inputs = graph_.nodes[id].inputs;
    const auto source = std::ranges::find_if(inputs, [&](NodeId input) {
      return !graph_.nodes[input].constant && !graph_.nodes[input].Is<BroadcastOp>();
    });
    if (source == inputs.end()) break;
    id = *source;
  }
  return id;
}

std::optional<int> LookupOrigins::InputBehind(NodeId id) const {
  const auto input = input_positions_.find(ElementSource(id));
  if (input == input_positions_.end() || graph_.nodes[input->first].rank() != 1)
    return std::nullopt;
  return input->second;
}

void LookupOrigins::FindRows(const Node& lookup, LookupOrigin& origin) const {
  const Dim& bags = lookup.shape[0];
  const absl::Span<const Dim> ids = graph_.nodes[ElementSource(lookup.inputs[1])].shape;
  const auto rows =
      std::ranges::find_if(ids, [&](const Dim& dim) { return row_counts_.contains(dim); });
  if (lookup.As<LookupOp>()->has_offsets && (rows == ids.end() || ids.size() == 1)) {
    origin.bags_per_row = 1;
    origin.row_count = bags;
  } else if (rows != ids.end()) {
    // The axes before the rows repeat them, and those after divide each row into bags.
    origin.bags_per_row = FloorDivide(bags, Product(ids.first(rows - ids.begin() + 1)));
    origin.row_count = *rows;
  }
}

LookupOrigin LookupOrigins::Of(const Node& lookup) const {
  LookupOrigin origin;
  FindRows(lookup, origin);
  const LookupOp& op = *lookup.As<LookupOp>();
  if (!op.has_offsets) return origin;

  const Node& offsets = graph_.nodes[ElementSource(lookup.inputs[2])];
  const auto* input = offsets.As<InputOp>();
  origin.offsets_name =
      input != nullptr ? absl::StrCat("input '", input->name, "'") : lookup.origin;
  const std::optional<int> offsets_input = InputBehind(lookup.inputs[2]);
  if (!offsets_input.has_value() || offsets.shape[0] != lookup.shape[0]) return origin;
  for (const NodeId values : {lookup.inputs[1], lookup.inputs[op.has_weights ? 3 : 1]}) {
    if (const std::optional<int> values_input = InputBehind(values)) {
      origin.bags.push_back({.offsets = *offsets_input, .values = *values_input});
    }
  }
  return origin;
}

}  // namespace larder::graph
