// Finds and applies the import rule for an ONNX operator. If and Loop have no rules here, because
// import.cc handles them.

#ifndef LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_TABLE_H_
#define LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_TABLE_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/import/call.h"

namespace larder::graph {

bool HasRule(std::string_view op, bool for_training = false);
std::vector<std::string_view> OperatorsWithRules();

// Lowers a node on the given inputs, and returns an entry for each of the node's outputs. Error
// messages name the node.
absl::StatusOr<Bindings> ApplyRule(Scope& scope, const OnnxNode& node, Bindings inputs);

using RuleAttributes = decltype(OnnxNode::attributes);

// These let a rule be written in terms of an operator `op` that has a rule and gives a tensor.
// LowerAs passes on the call's own inputs and attributes. With ApplyOperator, the caller must pass
// the inputs that `op` requires.
absl::StatusOr<Value> LowerAs(RuleCall& call, std::string_view op);
absl::StatusOr<Value> ApplyOperator(RuleCall& call, std::string_view op,
                                    absl::Span<const Value> inputs, RuleAttributes attributes = {});

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_TABLE_H_
