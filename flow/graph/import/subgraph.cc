#include "flow/graph/import/subgraph.h"

#include <string_view>

#include "absl/strings/str_cat.h"

namespace larder::graph {
namespace {

const OnnxGraph* Find(const OnnxNode& node, std::string_view name) {
  const auto found = node.attributes.find(name);
  if (found == node.attributes.end()) return nullptr;
  const auto* graph = std::get_if<std::shared_ptr<OnnxGraph>>(&found->second);
  return graph == nullptr ? nullptr : graph->get();
}

absl::Status Mismatch(std::string_view name) {
  return absl::InvalidArgumentError(
      absl::StrCat("'", name, "' is missing or does not match the node's inputs and outputs"));
}

}  // namespace

absl::StatusOr<const OnnxGraph*> BranchOf(const OnnxNode& node, bool condition) {
  const std::string_view name = condition ? "then_branch" : "else_branch";
  const OnnxGraph* branch = Find(node, name);
  if (branch == nullptr || !branch->inputs.empty() ||
      branch->outputs.size() != node.outputs.size()) {
    return Mismatch(name);
  }
  return branch;
}

absl::StatusOr<const OnnxGraph*> BodyOf(const OnnxNode& node) {
  // The body takes a counter, a condition and the carried values, and gives a condition first.
  const OnnxGraph* body = Find(node, "body");
  if (body == nullptr || node.inputs.size() < 2 || body->inputs.size() != node.inputs.size() ||
      body->outputs.size() + 1 < node.inputs.size() ||
      body->outputs.size() <= node.outputs.size()) {
    return Mismatch("body");
  }
  return body;
}

}  // namespace larder::graph
