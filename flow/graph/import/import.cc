#include "flow/graph/import/import.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/graph/import/bags/bag_loop.h"
#include "flow/graph/import/delegator.h"
#include "flow/graph/import/input_shapes.h"
#include "flow/graph/import/rules/rule_table.h"
#include "flow/graph/import/subgraph.h"
#include "flow/graph/import/training_mode.h"
#include "flow/graph/import/training_state.h"
#include "flow/graph/passes/passes.h"

namespace larder::graph {
namespace {

// The import is repeated whenever it finds that two sizes must be equal. Giving those sizes one
// symbol makes the graph simpler, and may let a rule succeed that failed before. A few rounds find
// all the equalities that matter.
constexpr int kMaxRounds = 5;

void CollectUnknownOperators(const OnnxGraph& graph, bool for_training,
                             std::set<std::string_view>& unknown) {
  for (const OnnxNode& node : graph.nodes) {
    if (!HasRule(node.op, for_training) && node.op != "If" && node.op != "Loop")
      unknown.insert(node.op);
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute)) {
        CollectUnknownOperators(**subgraph, for_training, unknown);
      }
    }
  }
}

absl::Status CheckOpset(const OnnxModel& model) {
  if (model.opset >= kOldestOpset && model.opset <= kNewestOpset) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("opset ", model.opset, " is not supported; ",
                                               kOldestOpset, " to ", kNewestOpset, " are"));
}

absl::Status CheckOperators(const OnnxModel& model, bool for_training) {
  std::set<std::string_view> unknown;
  CollectUnknownOperators(model.graph, for_training, unknown);
  if (!unknown.empty()) {
    return absl::UnimplementedError(
        absl::StrCat("unsupported operators: ", absl::StrJoin(unknown, ", ")));
  }
  return CheckOpset(model);
}

absl::StatusOr<Bindings> FindAll(Scope& scope, const std::vector<ValueId>& values) {
  Bindings bindings(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == kAbsent) continue;
    LARDER_ASSIGN_OR_RETURN(bindings[i], scope.Find(values[i]));
  }
  return bindings;
}

absl::Status LowerNodes(Scope& scope, const OnnxGraph& graph);

absl::StatusOr<const OnnxGraph*> BranchTaken(Scope& scope, const OnnxNode& node) {
  if (node.inputs.size() != 1) return absl::InvalidArgumentError("it needs one condition");
  LARDER_ASSIGN_OR_RETURN(const Value condition, scope.FindTensor(node.inputs[0]));
  const std::optional<double> known = scope.evaluator().Number(condition);
  if (known.has_value()) return BranchOf(node, *known != 0);
  return absl::UnimplementedError("the condition is not known until run time");
}

absl::StatusOr<Bindings> LowerNode(Scope& scope, const OnnxNode& node) {
  if (node.op == "If") {
    const absl::StatusOr<const OnnxGraph*> branch = BranchTaken(scope, node);
    LARDER_RETURN_IF_ERROR(Annotate(branch.status(), node.Label()));
    LARDER_RETURN_IF_ERROR(LowerNodes(scope, **branch));
    return FindAll(scope, (*branch)->outputs);
  }
  LARDER_ASSIGN_OR_RETURN(Bindings inputs, FindAll(scope, node.inputs));
  return node.op == "Loop" ? LowerBagLoop(scope, node, inputs)
                           : ApplyRule(scope, node, std::move(inputs));
}

absl::Status LowerAndBind(Scope& scope, const OnnxNode& node) {
  LARDER_ASSIGN_OR_RETURN(Bindings outputs, LowerNode(scope, node));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].has_value()) scope.Bind(node.outputs[i], *std::move(outputs[i]));
  }
  return absl::OkStatus();
}

absl::Status LowerNodes(Scope& scope, const OnnxGraph& graph) {
  for (const OnnxNode& node : graph.nodes) LARDER_RETURN_IF_ERROR(LowerAndBind(scope, node));
  return absl::OkStatus();
}

absl::Status AddInputs(Scope& scope, const InputShapes& shapes) {
  const OnnxModel& model = scope.model();
  for (size_t i = 0; i < model.inputs.size(); ++i) {
    const TensorSpec& input = model.inputs[i];
    if (input.any_rank) {
      return absl::InvalidArgumentError(
          absl::StrCat("input '", input.name, "' declares no rank; give it a shape in the file"));
    }
    scope.builder().set_origin(absl::StrCat("input '", input.name, "'"));
    const Value value = scope.builder().Add(InputOp{input.name}, {}, input.type, shapes.Of(input));
    // A program checks the shape of a string input, but only the fallback can read the strings.
    if (input.type != DType::kString) scope.Bind(model.graph.inputs[i], value);
  }
  return scope.builder().status();
}

absl::Status LowerModel(Scope& scope, const InputShapes& shapes) {
  const OnnxModel& model = scope.model();
  LARDER_RETURN_IF_ERROR(AddInputs(scope, shapes));
  if (TrainingState* const training = scope.training(); training != nullptr && training->is_step) {
    scope.builder().set_origin("the noise key");
    training->noise_key = scope.builder().Add(InputOp{kNoiseKeyInput}, {}, DType::kInt64, {1});
  }
  LARDER_RETURN_IF_ERROR(LowerNodes(scope, model.graph));
  for (const ValueId output : model.graph.outputs) {
    LARDER_ASSIGN_OR_RETURN(const Value value, scope.FindTensor(output));
    scope.builder().graph().outputs.push_back({model.names[output], value.id()});
  }
  return scope.builder().status();
}

// `start` is the state with which each round begins, if the import is for training.
absl::StatusOr<Graph> ImportInRounds(const OnnxModel& model, const WeightAccessor& read_weight,
                                     const std::optional<TrainingState>& start,
                                     absl::FunctionRef<void(const TrainingState&, Graph&)> finish) {
  LARDER_RETURN_IF_ERROR(CheckOperators(model, start.has_value()));
  InputShapes shapes;
  for (int round = 1;; ++round) {
    TrainingState training = start.value_or(TrainingState());
    Scope scope(model, read_weight, start.has_value() ? &training : nullptr);
    const absl::Status status = LowerModel(scope, shapes);
    if (round < kMaxRounds && shapes.Learn(scope.builder().graph())) continue;
    LARDER_RETURN_IF_ERROR(status);
    finish(training, scope.builder().graph());
    return RemoveDeadNodes(std::move(scope.builder().graph()));
  }
}

absl::Status LowerOrDelegate(Scope& scope, Delegator& delegator, const OnnxNode& node) {
  Builder& builder = scope.builder();
  auto requirements = builder.graph().requirements;
  // Gather has meant the same in every opset, and keeps tables behind the row cache.
  absl::Status status = node.op == "Gather" ? absl::OkStatus() : CheckOpset(scope.model());
  if (status.ok()) status = LowerAndBind(scope, node);
  if (!absl::IsUnimplemented(status)) return status;
  builder.ClearStatus();
  builder.graph().requirements = std::move(requirements);
  if (!status.message().starts_with(node.Label())) status = Annotate(status, node.Label());
  return delegator.Take(node, std::string(status.message()));
}

absl::Status LowerOrDelegateModel(Scope& scope, Delegator& delegator) {
  for (const OnnxNode& node : scope.model().graph.nodes)
    LARDER_RETURN_IF_ERROR(LowerOrDelegate(scope, delegator, node));
  return absl::OkStatus();
}

}  // namespace

std::vector<std::string_view> NativeOperators() {
  std::vector<std::string_view> names = OperatorsWithRules();
  names.insert(names.end(), {"Constant", "If", "Loop"});
  std::ranges::sort(names);
  return names;
}

absl::StatusOr<Graph> Import(const OnnxModel& model, const WeightAccessor& read_weight) {
  return ImportInRounds(model, read_weight, std::nullopt, [](const TrainingState&, Graph&) {});
}

absl::StatusOr<Graph> ImportWithTrainingRules(
    const OnnxModel& model, const WeightAccessor& read_weight, bool is_step,
    absl::FunctionRef<void(const TrainingState&, Graph&)> finish) {
  return ImportInRounds(model, read_weight, TrainingState{.is_step = is_step}, finish);
}

absl::StatusOr<MixedGraph> ImportMixed(const OnnxModel& model, const WeightAccessor& read_weight,
                                       const TypeInference& infer) {
  InputShapes shapes;
  for (int round = 1;; ++round) {
    Scope scope(model, read_weight);
    LARDER_RETURN_IF_ERROR(AddInputs(scope, shapes));
    Delegator delegator(scope, shapes, infer, read_weight);
    const absl::Status status = LowerOrDelegateModel(scope, delegator);
    if (round < kMaxRounds && shapes.Learn(scope.builder().graph())) continue;
    LARDER_RETURN_IF_ERROR(status);
    return std::move(delegator).Finish();
  }
}

}  // namespace larder::graph
