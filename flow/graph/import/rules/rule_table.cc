#include "flow/graph/import/rules/rule_table.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"

namespace larder::graph {
namespace {

using RuleTable = std::map<std::string_view, Rule>;

const RuleTable& AllRules() {
  static const RuleTable& table = *[] {
    auto* all = new RuleTable;
    for (const auto family :
         {ActivationRules, ElementwiseRules, FusedRules, GeneratorRules, IndexRules, LayoutRules,
          NormalizationRules, ProductRules, QuantizationRules, RecurrentRules, ReductionRules,
          SequenceRules, WindowRules}) {
      for (const Rule& rule : family()) all->emplace(rule.op, rule);
    }
    return all;
  }();
  return table;
}

// Null if the operator has no rule.
const Rule* FindRule(std::string_view op, bool for_training) {
  static const Rules& training_rules = *[] {
    auto* rules = new Rules(TrainingRules());
    for (const Rule& rule : LossRules()) rules->push_back(rule);
    return rules;
  }();
  if (for_training) {
    const auto found = std::ranges::find(training_rules, op, &Rule::op);
    if (found != training_rules.end()) return &*found;
  }
  const auto found = AllRules().find(op);
  return found == AllRules().end() ? nullptr : &found->second;
}

absl::Status CheckInputs(const Rule& rule, const Bindings& inputs) {
  const int64_t count = std::ssize(inputs);
  if (count < rule.required || count - rule.required > rule.optional) {
    return absl::InvalidArgumentError(
        absl::StrCat("the operator does not take ", count, " inputs"));
  }
  for (int i = 0; i < count; ++i) {
    if (!inputs[i].has_value()) {
      if (i >= rule.required) continue;
      return absl::InvalidArgumentError(absl::StrCat("input ", i, " is left out"));
    }
    const bool is_tensor = std::holds_alternative<Value>(*inputs[i]);
    if (is_tensor == (rule.takes_sequence && i == 0)) {
      return absl::UnimplementedError(absl::StrCat("a ", is_tensor ? "tensor" : "sequence",
                                                   " as input ", i, " is not supported"));
    }
  }
  return absl::OkStatus();
}

// Casts each tensor of type `from` to `to`.
void Recast(Bindings& bindings, DType from, DType to) {
  for (std::optional<Binding>& binding : bindings) {
    auto* tensor = binding.has_value() ? std::get_if<Value>(&*binding) : nullptr;
    if (tensor != nullptr && tensor->type() == from) *tensor = Cast(*tensor, to);
  }
}

// The type of the first input that is a tensor of floats, or else float32.
DType FloatTypeOf(const Bindings& inputs) {
  for (const std::optional<Binding>& input : inputs) {
    const auto* tensor = input.has_value() ? std::get_if<Value>(&*input) : nullptr;
    if (tensor != nullptr && IsFloatingPoint(tensor->type())) return tensor->type();
  }
  return DType::kFloat32;
}

absl::StatusOr<Bindings> Apply(Scope& scope, const OnnxNode& node, Bindings inputs) {
  const Rule* const rule = FindRule(node.op, scope.training() != nullptr);
  if (rule == nullptr) return absl::UnimplementedError("the operator is not supported");
  LARDER_RETURN_IF_ERROR(CheckInputs(*rule, inputs));
  const DType type = FloatTypeOf(inputs);
  const bool widens = rule->is_widened && SizeOf(type) == 2;
  if (widens) Recast(inputs, type, DType::kFloat32);
  RuleCall call(scope, node, std::move(inputs));
  LARDER_ASSIGN_OR_RETURN(Binding first, rule->lower(call));
  LARDER_RETURN_IF_ERROR(call.CheckAllAttributesRead());
  call.SetOutput(0, std::move(first));
  for (int i = 0; i < call.output_count(); ++i) {
    if (call.Wants(i) && !call.Gives(i)) {
      return absl::UnimplementedError(absl::StrCat("output ", i, " is not supported"));
    }
  }
  Bindings outputs = call.TakeOutputs();
  if (widens) Recast(outputs, DType::kFloat32, type);
  return outputs;
}

// Replaces a value that follows from shapes alone by its formulas, so that it needs no kernel at
// run time.
Value FoldShapeArithmetic(Value x, Evaluator& evaluator) {
  if (x.node().constant || x.node().Is<SizesOp>()) return x;
  std::optional<Dims> formulas = evaluator.Integers(x);
  if (!formulas.has_value()) return x;
  return Cast(Sizes(x.builder(), *std::move(formulas), x.shape()), x.type());
}

}  // namespace

bool HasRule(std::string_view op, bool for_training) {
  return FindRule(op, for_training) != nullptr;
}

std::vector<std::string_view> OperatorsWithRules() {
  std::vector<std::string_view> names;
  for (const auto& [name, rule] : AllRules()) names.push_back(name);
  return names;
}

absl::StatusOr<Value> LowerAs(RuleCall& call, std::string_view op) {
  LARDER_ASSIGN_OR_RETURN(const Binding first, AllRules().at(op).lower(call));
  return std::get<Value>(first);
}

absl::StatusOr<Value> ApplyOperator(RuleCall& call, std::string_view op,
                                    absl::Span<const Value> inputs, RuleAttributes attributes) {
  const OnnxNode node = {.op = std::string(op), .attributes = std::move(attributes)};
  RuleCall part(call.scope(), node, Bindings(inputs.begin(), inputs.end()));
  return LowerAs(part, op);
}

absl::StatusOr<Bindings> ApplyRule(Scope& scope, const OnnxNode& node, Bindings inputs) {
  const std::string label = node.Label();
  scope.builder().set_origin(label);
  absl::StatusOr<Bindings> outputs = Apply(scope, node, std::move(inputs));
  LARDER_RETURN_IF_ERROR(scope.builder().status());
  LARDER_RETURN_IF_ERROR(Annotate(outputs.status(), label));
  for (std::optional<Binding>& output : *outputs) {
    auto* tensor = output.has_value() ? std::get_if<Value>(&*output) : nullptr;
    if (tensor != nullptr) *tensor = FoldShapeArithmetic(*tensor, scope.evaluator());
  }
  return outputs;
}

}  // namespace larder::graph
