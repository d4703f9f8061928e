// The symbolic execution of control flow. bag_steps.cc handles the other operators.

#include "flow/graph/import/bags/bag_body.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule_table.h"
#include "flow/graph/import/subgraph.h"
#include "flow/graph/math_ops.h"

namespace larder::graph::bag {
namespace {

template <typename... T>
bool Is(const Fact& fact) {
  return (... || std::holds_alternative<T>(fact));
}

std::optional<DType> TypeOfFact(const Fact& fact) {
  if (const auto* formula = std::get_if<Formula>(&fact)) return formula->type;
  if (const auto* id = std::get_if<IdAtCursor>(&fact)) return id->ids.type();
  return std::nullopt;
}

bool IsEmptyList(const Fact& fact) {
  const auto* list = std::get_if<Value>(&fact);
  return list != nullptr && list->type() == DType::kInt64 && list->shape() == Dims{0};
}

}  // namespace

absl::Status NotABag(std::string_view reason) {
  return absl::UnimplementedError(
      absl::StrCat("only loops that pool bags of rows are supported, and in this one ", reason));
}

absl::StatusOr<Value> Body::FindBounds(const Facts& inputs, const Iteration& iteration) {
  finding_bounds_ = true;
  // The run may fail at a branch that it cannot decide, but it has read the bounds by then.
  const absl::Status stop = Run(inputs, iteration).status();
  finding_bounds_ = false;
  LARDER_RETURN_IF_ERROR(scope_.builder().status());
  if (bounds_.has_value()) return *bounds_;
  return stop.ok() ? NotABag("nothing reads offsets") : stop;
}

absl::StatusOr<Facts> Body::Run(const Facts& inputs, const Iteration& iteration) {
  iteration_ = iteration;
  cursor_.reset();
  return RunGraph(graph_, inputs);
}

std::optional<Dim> Body::NumberOf(const Fact& fact) {
  if (const auto* formula = std::get_if<Formula>(&fact)) return formula->value;
  const auto* tensor = std::get_if<Value>(&fact);
  if (tensor == nullptr || tensor->element_count() != 1) return std::nullopt;
  const std::optional<Dims> integers = scope_.evaluator().Integers(*tensor);
  return integers.has_value() ? std::optional(integers->front()) : std::nullopt;
}

absl::StatusOr<Facts> Body::RunGraph(const OnnxGraph& graph, const Facts& inputs) {
  const auto bind = [&](const std::vector<ValueId>& values, const Facts& facts) {
    if (values.size() > facts.size()) return absl::InvalidArgumentError("a subgraph lacks a value");
    for (size_t i = 0; i < values.size(); ++i) facts_[values[i]] = facts[i];
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(bind(graph.inputs, inputs));
  for (const OnnxNode& node : graph.nodes) {
    LARDER_ASSIGN_OR_RETURN(Facts operands, FactsOf(node.inputs));
    LARDER_ASSIGN_OR_RETURN(const Facts outputs, RunNode(node, std::move(operands)));
    LARDER_RETURN_IF_ERROR(bind(node.outputs, outputs));
  }
  return FactsOf(graph.outputs);
}

absl::StatusOr<Facts> Body::FactsOf(const std::vector<ValueId>& values) {
  Facts facts(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == kAbsent) continue;
    if (const auto known = facts_.find(values[i]); known != facts_.end()) {
      facts[i] = known->second;
    } else {
      LARDER_ASSIGN_OR_RETURN(facts[i], scope_.FindTensor(values[i]));
    }
  }
  return facts;
}

absl::StatusOr<Facts> Body::RunNode(const OnnxNode& node, Facts inputs) {
  if (node.op == "If") return RunIf(node, inputs);
  if (node.op == "Loop") return RunInnerLoop(node, inputs);
  if (node.op == "CastLike" && inputs.size() == 2) {
    if (const std::optional<DType> type = TypeOfFact(inputs[1])) {
      inputs[1] = Scalar(scope_.builder(), *type, 0);
    }
  }
  if (std::ranges::all_of(inputs, Is<std::monostate, Value>)) return Lower(node, inputs);
  LARDER_ASSIGN_OR_RETURN(const Fact fact, Derive(node, inputs));
  if (Is<std::monostate>(fact)) return NotABag(absl::StrCat(node.Label(), " does something else"));
  return Facts{fact};
}

absl::StatusOr<Facts> Body::RunIf(const OnnxNode& node, const Facts& inputs) {
  const std::optional<Dim> condition = inputs.size() == 1 ? NumberOf(inputs[0]) : std::nullopt;
  if (condition != 0 && condition != 1) {
    return NotABag(absl::StrCat(node.Label(), " asks about something else"));
  }
  LARDER_ASSIGN_OR_RETURN(const OnnxGraph* branch, BranchOf(node, condition == 1));
  return RunGraph(*branch, {});
}

absl::StatusOr<Facts> Body::RunInnerLoop(const OnnxNode& node, const Facts& inputs) {
  LARDER_ASSIGN_OR_RETURN(const OnnxGraph* body, BodyOf(node));
  const auto refusal = [&] {
    return NotABag(absl::StrCat(node.Label(), " does not skip padding"));
  };
  if (cursor_.has_value() || inputs.size() != 4 || body->outputs.size() != 3) return refusal();
  // The two carried values come in either order.
  const int kept = IsEmptyList(inputs[2]) ? 0 : 1;
  const int position = 1 - kept;
  if (!Is<std::monostate>(inputs[0]) || NumberOf(inputs[1]) != IsLess(0, iteration_.length) ||
      !IsEmptyList(inputs[2 + kept]) || NumberOf(inputs[2 + position]) != iteration_.start) {
    return refusal();
  }
  for (const bool last : {false, true}) {
    for (const bool at_padding : {false, true}) {
      const Dim at = iteration_.end() - 1 - (last ? 0 : 1 + Dim::Symbol("#later ids"));
      cursor_ = {at, at_padding};
      Facts before = {Formula{at - iteration_.start}, Formula{1, DType::kBool}, {}, {}};
      before[2 + kept] = KeptPositions::kBeforeCursor;
      before[2 + position] = Formula{at};
      LARDER_ASSIGN_OR_RETURN(const Facts after, RunGraph(*body, before));
      const auto* collected = std::get_if<KeptPositions>(&after[1 + kept]);
      if (NumberOf(after[0]) != (last ? 0 : 1) || NumberOf(after[1 + position]) != at + 1 ||
          collected == nullptr ||
          *collected !=
              (at_padding ? KeptPositions::kBeforeCursor : KeptPositions::kThroughCursor)) {
        return refusal();
      }
    }
  }
  cursor_.reset();
  Facts outputs(2, KeptPositions::kAll);
  outputs[position] = Formula{iteration_.end()};
  return outputs;
}

absl::StatusOr<Facts> Body::Lower(const OnnxNode& node, const Facts& inputs) {
  Bindings bindings;
  std::vector<NodeId> ids;
  for (const Fact& input : inputs) {
    const auto* tensor = std::get_if<Value>(&input);
    bindings.push_back(tensor == nullptr ? std::nullopt : std::optional<Binding>(*tensor));
    if (tensor != nullptr) ids.push_back(tensor->id());
  }
  if (const auto found = lowered_.find({&node, ids}); found != lowered_.end()) return found->second;
  LARDER_ASSIGN_OR_RETURN(const Bindings outputs, ApplyRule(scope_, node, std::move(bindings)));
  Facts facts;
  for (const std::optional<Binding>& output : outputs) {
    const auto* tensor = output.has_value() ? std::get_if<Value>(&*output) : nullptr;
    if (tensor == nullptr) return NotABag(absl::StrCat(node.Label(), " gives no tensor"));
    facts.emplace_back(*tensor);
  }
  return lowered_[{&node, ids}] = facts;
}

}  // namespace larder::graph::bag
