#include "flow/graph/import/hoist_lookups.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <ranges>
#include <string_view>
#include <utility>

namespace larder::graph {
namespace {

// Whether the node only selects or rearranges elements of its first input, regardless of their
// values.
bool OnlyPicks(const OnnxNode& node) {
  constexpr std::array<std::string_view, 8> kOperators = {
      "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"};
  return std::ranges::count(kOperators, node.op) > 0 && !node.inputs.empty() &&
         node.outputs.size() == 1;
}

class Hoister {
 public:
  explicit Hoister(const HoistContext& context) : context_(context) {}

  Hoisted Run(const OnnxNode& node) && {
    result_.node = node;
    if (IsLookup(node)) result_.whole_tables.push_back(node.inputs[0]);
    RewriteSubgraphs(result_.node, /*may_hoist=*/true);
    return std::move(result_);
  }

 private:
  using Pickers = std::map<ValueId, const OnnxNode*>;

  bool IsLookup(const OnnxNode& node) const {
    return GathersRows(node) && context_.is_table(node.inputs[0]);
  }

  void RewriteSubgraphs(OnnxNode& node, bool may_hoist) {
    for (auto& [name, attribute] : node.attributes) {
      auto* graph = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute);
      if (graph != nullptr) *graph = Rewritten(**graph, may_hoist && node.op != "If");
    }
  }

  std::shared_ptr<OnnxGraph> Rewritten(const OnnxGraph& graph, bool may_hoist) {
    auto copy = std::make_shared<OnnxGraph>(graph);
    copy->nodes.clear();
    Pickers pickers;
    for (const OnnxNode& original : graph.nodes) {
      OnnxNode node = original;
      RewriteSubgraphs(node, may_hoist);
      if (IsLookup(node) && !(may_hoist && Hoist(node, pickers, copy->nodes)))
        result_.whole_tables.push_back(node.inputs[0]);
      copy->nodes.push_back(std::move(node));
      if (OnlyPicks(original)) pickers[original.outputs[0]] = &original;
    }
    return copy;
  }

  // Appends to `nodes` copies of the nodes that selected the ids. The copies select the ids'
  // positions instead.
  bool Hoist(OnnxNode& gather, const Pickers& pickers, std::vector<OnnxNode>& nodes) {
    std::vector<const OnnxNode*> steps;
    ValueId ids = gather.inputs[1];
    for (; pickers.contains(ids); ids = steps.back()->inputs[0]) steps.push_back(pickers.at(ids));
    if (!context_.is_outer_ids(ids)) return false;

    const HoistedLookup& lookup = result_.lookups.emplace_back(
        HoistedLookup{gather.inputs[0], ids, context_.new_value(), context_.new_value()});
    ValueId positions = lookup.positions;
    for (const OnnxNode* step : std::views::reverse(steps)) {
      OnnxNode& repeated = nodes.emplace_back(*step);
      repeated.inputs[0] = positions;
      repeated.outputs[0] = positions = context_.new_value();
    }
    gather.inputs = {lookup.rows, positions};
    return true;
  }

  const HoistContext& context_;
  Hoisted result_;
};

}  // namespace

bool GathersRows(const OnnxNode& node) {
  if (node.op != "Gather" || node.inputs.size() != 2 || node.outputs.size() != 1) return false;
  return std::ranges::all_of(node.attributes, [](const auto& attribute) {
    const auto* axis = std::get_if<int64_t>(&attribute.second);
    return attribute.first == "axis" && axis != nullptr && (*axis == 0 || *axis == -2);
  });
}

Hoisted HoistLookups(const OnnxNode& node, const HoistContext& context) {
  return Hoister(context).Run(node);
}

}  // namespace larder::graph
