// Finds and applies the import rule for an ONNX operator. If and Loop have no rules here, because
// import.cc handles them.

#ifndef LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_TABLE_H_
#define LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_TABLE_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/import/call.h"

namespace larder::graph {

bool HasRule(std::string_view op);
std::vector<std::string_view> OperatorsWithRules();

// Lowers a node on the given inputs, and returns an entry for each of the node's outputs. Error
// messages name the node.
absl::StatusOr<Bindings> ApplyRule(Scope& scope, const OnnxNode& node, Bindings inputs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_TABLE_H_
