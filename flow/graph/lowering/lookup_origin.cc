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

// Whether `count` is `length - less`, ignoring the case where `length` is 0.
bool IsLessBy(int64_t less, const Dim& count, const Dim& length) {
  if (length.symbol() == nullptr) return count + less == length;
  return Substitute(count, {{*length.symbol(), length + 1}}) + less == length + 1;
}

}  // namespace

LookupOrigins::LookupOrigins(const Graph& graph) : graph_(graph), views_(FindOffsetsViews(graph)) {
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
  // The inputs are reported as a bag only if a caller could build the offsets or the lengths, and
  // adjust them when it splits a batch.
  const std::optional<OffsetsView>& view = views_[lookup.inputs[2]];
  if (!view.has_value() || view->start != 0) return origin;
  const Node& given = graph_.nodes[view->input];
  const Dim& length = given.shape[EntryAxisOf(given).value_or(0)];
  const bool has_end = !view->is_summed && IsLessBy(1, lookup.shape[0], length);
  if (!has_end && !IsLessBy(0, lookup.shape[0], length)) return origin;
  for (const NodeId values : {lookup.inputs[1], lookup.inputs[op.has_weights ? 3 : 1]}) {
    if (const std::optional<int> values_input = InputBehind(values)) {
      origin.bags.push_back({.offsets = input_positions_.at(view->input),
                             .values = *values_input,
                             .has_end = has_end,
                             .holds_lengths = view->is_summed,
                             .line = view->line});
    }
  }
  return origin;
}

}  // namespace larder::graph
