#include "flow/graph/lowering/lookup_origin.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

// Whether position i along `axis` may come from another position of the node's input.
bool Reorders(const Node& node, int axis) {
  if (const auto* slice = node.As<SliceOp>()) return slice->steps[axis] != 1;
  if (const auto* concat = node.As<ConcatOp>()) return concat->axis == axis;
  const auto* gather = node.As<GatherSpec>();
  return gather != nullptr && gather->axis == axis;
}

bool KeepsValues(const Node& node) {
  const auto* map = node.As<MapSpec>();
  if (map == nullptr) return node.Is<ReshapeOp>();
  return std::ranges::all_of(map->steps, [](const MapStep& step) {
    return step.op == MapOp::kCast && (step.type == DType::kInt64 || step.type == DType::kInt32);
  });
}

bool KeepsFirstValues(const Node& node) {
  const auto* slice = node.As<SliceOp>();
  if (slice == nullptr) return KeepsValues(node);
  return node.rank() == 1 && slice->starts[0] == 0 && slice->steps[0] == 1;
}

// Whether `count` is `length - 1`, ignoring the case where `length` is 0.
bool IsOneLess(const Dim& count, const Dim& length) {
  if (length.symbol() == nullptr) return count + 1 == length;
  return Substitute(count, {{*length.symbol(), length + 1}}) == length;
}

}  // namespace

LookupOrigins::LookupOrigins(const Graph& graph) : graph_(graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!node.Is<InputOp>()) continue;
    input_positions_.emplace(id, input_positions_.size());
    if (node.rank() > 0) row_counts_.insert(node.shape[0]);
  }
}

NodeId LookupOrigins::ElementSource(NodeId id) const {
  while (graph_.nodes[id].Is<ReshapeOp, MapSpec, GatherSpec>()) {
    const std::vector<NodeId>& inputs = graph_.nodes[id].inputs;
    // A gather from a constant only maps its indices to other ids, so the trace follows the
    // indices.
    if (graph_.nodes[id].Is<GatherSpec>() && !graph_.nodes[inputs[0]].constant) break;
    const auto source = std::ranges::find_if(inputs, [&](NodeId input) {
      return inputs.size() == 1 ||
             (!graph_.nodes[input].constant && !graph_.nodes[input].Is<BroadcastOp>());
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
  const Node& source = graph_.nodes[ElementSource(lookup.inputs[1])];
  const absl::Span<const Dim> ids = source.shape;
  const auto rows =
      std::ranges::find_if(ids, [&](const Dim& dim) { return row_counts_.contains(dim); });
  if (lookup.As<LookupOp>()->has_offsets && (rows == ids.end() || ids.size() == 1)) {
    origin.bags_per_row = 1;
    origin.row_count = bags;
  } else if (rows != ids.end() && !Reorders(source, static_cast<int>(rows - ids.begin()))) {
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
  // The inputs are reported as a bag only if the offsets reach the lookup unchanged. Otherwise a
  // caller could not build the offsets, or adjust them when it splits a batch.
  NodeId given = lookup.inputs[2];
  while (KeepsFirstValues(graph_.nodes[given])) given = graph_.nodes[given].inputs[0];
  const std::optional<int> offsets_input =
      graph_.nodes[given].Is<InputOp>() ? InputBehind(given) : std::nullopt;
  if (!offsets_input.has_value()) return origin;
  const Dim& length = graph_.nodes[given].shape[0];
  const bool has_end = IsOneLess(lookup.shape[0], length);
  if (!has_end && length != lookup.shape[0]) return origin;
  for (const NodeId values : {lookup.inputs[1], lookup.inputs[op.has_weights ? 3 : 1]}) {
    if (const std::optional<int> values_input = InputBehind(values)) {
      origin.bags.push_back(
          {.offsets = *offsets_input, .values = *values_input, .has_end = has_end});
    }
  }
  return origin;
}

}  // namespace larder::graph
