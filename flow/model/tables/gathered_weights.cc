#include "flow/model/tables/gathered_weights.h"

#include <algorithm>
#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "flow/graph/onnx/is_one_of.h"

namespace larder {
namespace {

class GatherSearch {
 public:
  explicit GatherSearch(const graph::OnnxModel& model) : model_(model) { Visit(model.graph); }

  std::set<std::string> TraceBack() && {
    std::set<std::string> names;
    std::set<graph::ValueId> seen;
    while (!gathered_.empty()) {
      const graph::ValueId value = gathered_.back();
      gathered_.pop_back();
      if (value == graph::kAbsent || !seen.insert(value).second) continue;
      const auto weight = model_.weights.find(model_.names[value]);
      if (weight != model_.weights.end() && !weight->second.shape.empty())
        names.insert(weight->first);
      if (const auto found = sources_.find(value); found != sources_.end())
        gathered_.insert(gathered_.end(), found->second.begin(), found->second.end());
    }
    return names;
  }

 private:
  bool IsConstant(graph::ValueId value) const {
    return value == graph::kAbsent || sources_.contains(value) ||
           model_.weights.contains(model_.names[value]);
  }

  void Visit(const graph::OnnxGraph& graph) {
    for (const graph::OnnxNode& node : graph.nodes) {
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<graph::OnnxGraph>>(&attribute))
          Visit(**inner);
      }
      if (node.inputs.empty()) continue;
      if (graph::IsOneOf(node, {"Gather", "GatherND"})) gathered_.push_back(node.inputs[0]);
      // CastLike reads only the type of its second input.
      const std::vector<graph::ValueId> read =
          node.op == "CastLike" ? std::vector{node.inputs[0]} : node.inputs;
      if (!std::ranges::all_of(read, [&](graph::ValueId input) { return IsConstant(input); }))
        continue;
      for (const graph::ValueId output : node.outputs) sources_[output] = read;
    }
  }

  const graph::OnnxModel& model_;
  // For each value that is computed from weights alone, the values that it is computed from.
  std::map<graph::ValueId, std::vector<graph::ValueId>> sources_;
  std::vector<graph::ValueId> gathered_;
};

}  // namespace

std::set<std::string> FindGatheredWeights(const graph::OnnxModel& model) {
  return GatherSearch(model).TraceBack();
}

}  // namespace larder
