#include "flow/graph/onnx/onnx_model.h"

#include "absl/strings/str_cat.h"

namespace larder::graph {

std::string OnnxNode::Label() const { return absl::StrCat(op, " node '", name, "'"); }

void OnnxNode::ForEachUse(const std::function<void(ValueId)>& visit) const {
  for (const ValueId input : inputs) {
    if (input != kAbsent) visit(input);
  }
  for (const auto& [unused_name, attribute] : attributes) {
    if (const auto* weight = std::get_if<WeightAttribute>(&attribute)) visit(weight->value);
    if (const auto* graph = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute)) {
      for (const OnnxNode& node : (*graph)->nodes) node.ForEachUse(visit);
      for (const ValueId output : (*graph)->outputs) {
        if (output != kAbsent) visit(output);
      }
    }
  }
}

}  // namespace larder::graph
