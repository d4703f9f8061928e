// An import rule translates one ONNX operator into nodes of the graph. This file defines the type
// of a rule, and declares the families of rules, each of which has its own source file.

#ifndef LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_H_
#define LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_H_

#include <limits>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/import/call.h"

namespace larder::graph {

// What a rule returns: the node's first output.
using Lowered = absl::StatusOr<Binding>;

inline constexpr int kAnyNumber = std::numeric_limits<int>::max();

struct Rule {
  std::string_view op;
  Lowered (*lower)(RuleCall&) = nullptr;
  // The numbers of required inputs and of further, optional inputs.
  int required = 1;
  int optional = 0;
  // Whether the first input is a sequence. All others are tensors.
  bool takes_sequence = false;
  // Whether `lower` gets 16-bit floats as float32. Its float32 outputs are then cast back.
  bool is_widened = false;
};

constexpr Rule Widened(Rule rule) {
  rule.is_widened = true;
  return rule;
}

using Rules = std::vector<Rule>;

Rules ActivationRules();
Rules ElementwiseRules();
Rules FusedRules();
Rules GeneratorRules();
Rules IndexRules();
Rules LayoutRules();
Rules NormalizationRules();
Rules ProductRules();
Rules QuantizationRules();
Rules RecurrentRules();
Rules ReductionRules();
Rules SequenceRules();
Rules WindowRules();

// These apply only in an import for training.
Rules LossRules();
Rules TrainingRules();

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_RULES_RULE_H_
