#include "flow/graph/import/delegator.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "flow/graph/import/rules/rule_table.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/onnx/excerpt.h"
#include "flow/graph/symbols.h"

namespace larder::graph {
namespace {

using fallback::ValueType;

// Distinguishes the graph's symbols from axis names that a subgraph declares or that type inference
// makes up.
constexpr std::string_view kSymbolPrefix = "larder:";
constexpr int64_t kFirstOpsetWithAllowZero = 14;

ValueType TypeOf(const Node& node) {
  ValueType type{.element_type = static_cast<int>(node.type), .axes = std::vector<AxisSpec>()};
  for (const Dim& dim : node.shape) {
    type.axes->push_back(
        {.size = dim.constant(),
         .name = dim.symbol() == nullptr ? "" : absl::StrCat(kSymbolPrefix, *dim.symbol())});
  }
  return type;
}

ValueType TypeOf(int element_type, const Shape& shape) {
  ValueType type{.element_type = element_type, .axes = std::vector<AxisSpec>()};
  for (const int64_t size : shape) type.axes->push_back({.size = size});
  return type;
}

std::optional<ValueType> TypeOfWeight(const std::string& name, const OnnxModel& model) {
  if (const auto found = model.weights.find(name); found != model.weights.end()) {
    return TypeOf(static_cast<int>(found->second.type), found->second.shape);
  }
  const auto found = model.other_weights.find(name);
  if (found == model.other_weights.end()) return std::nullopt;
  return TypeOf(found->second.element_type, found->second.shape);
}

bool CanBeNative(const ValueType& type) {
  return type.containers.empty() && type.axes.has_value() && type.axes->size() <= kMaxRank &&
         DTypeFromNumber(type.element_type).value_or(DType::kString) != DType::kString;
}

}  // namespace

Delegator::Delegator(Scope& scope, const InputShapes& shapes, const TypeInference& infer,
                     const WeightAccessor& read_weight)
    : scope_(scope),
      model_(scope.model()),
      shapes_(shapes),
      infer_(infer),
      read_weight_(read_weight),
      next_value_(static_cast<ValueId>(model_.names.size())) {
  for (NodeId id = 0; id < std::ssize(model_.inputs); ++id) {
    const ValueId input = model_.graph.inputs[id];
    producers_[input] = nullptr;
    mixed_.received[id] = input;
    mixed_.types[input] = TypeOf(scope.builder().graph().nodes[id]);
  }
  for (const OnnxNode& node : model_.graph.nodes) {
    for (const ValueId output : node.outputs) producers_[output] = &node;
  }
}

absl::Status Delegator::Take(const OnnxNode& node, std::string reason) {
  if (IsLookupOfOpaqueIds(node)) return SplitLookup(node);
  LARDER_RETURN_IF_ERROR(AddForeign(node, std::move(reason)));
  for (const ValueId output : node.outputs) {
    if (!mixed_.types.contains(output) || !CanBeNative(mixed_.types[output])) continue;
    LARDER_ASSIGN_OR_RETURN(const Value input, Receive(output));
    scope_.Bind(output, input);
  }
  return absl::OkStatus();
}

absl::StatusOr<MixedGraph> Delegator::Finish() && {
  if (!lacking_.empty()) {
    return absl::UnimplementedError(absl::StrCat(
        "unsupported operators: ", absl::StrJoin(lacking_, ", "), "; ", first_lack_.message()));
  }
  for (const ValueId output : model_.graph.outputs) {
    ValueId result = output;
    const auto producer = producers_.find(output);
    const bool is_computed = producer != producers_.end() && producer->second != nullptr;
    if (!is_computed || !mixed_.types.contains(output)) {
      // The caller owns the outputs, so an output that is also an input or a weight is copied.
      result = NewValue();
      if (const absl::StatusOr<Value> tensor = scope_.FindTensor(output); tensor.ok()) {
        Send(result, *tensor);
      } else {
        LARDER_RETURN_IF_ERROR(
            AddForeign({.op = "Identity", .inputs = {output}, .outputs = {result}}, ""));
        LARDER_RETURN_IF_ERROR(first_lack_);
      }
    }
    const ValueType& type = mixed_.types[result];
    if (!type.containers.empty() || !DTypeFromNumber(type.element_type).has_value()) {
      return absl::UnimplementedError(absl::StrCat("output '", model_.names[output],
                                                   "' is not a tensor of a type that Larder has"));
    }
    mixed_.outputs.push_back(result);
  }
  LARDER_RETURN_IF_ERROR(scope_.builder().status());
  mixed_.graph = std::move(scope_.builder().graph());
  return std::move(mixed_);
}

std::vector<ValueId> Delegator::OuterReadsOf(const OnnxNode& node) const {
  std::set<ValueId> reads;
  node.ForEachUse([&](ValueId value) {
    if (producers_.contains(value) || mixed_.types.contains(value) || unknown_.contains(value))
      reads.insert(value);
  });
  return {reads.begin(), reads.end()};
}

// Type inference gets the values only of the weights that decide shapes. Those weights become
// guards.
absl::StatusOr<std::vector<ValueType>> Delegator::Infer(const OnnxNode& node,
                                                        const std::vector<ValueId>& reads) {
  Excerpt excerpt{.nodes = {&node}};
  const bool has_types =
      std::ranges::none_of(reads, [&](ValueId read) { return unknown_.contains(read); });
  for (const ValueId read : reads) {
    // Any type serves to learn whether the operator is known at all.
    excerpt.inputs[read] = has_types ? mixed_.types.at(read)
                                     : ValueType{.element_type = static_cast<int>(DType::kFloat32)};
  }
  absl::Status status;
  node.ForEachUse([&](ValueId value) {
    const std::string name = NameOf(value, model_);
    if (IsShapeWeight(value, model_)) {
      status.Update(read_weight_(name).status());
    } else if (std::optional<ValueType> type = TypeOfWeight(name, model_)) {
      excerpt.inputs[value] = *std::move(type);
    }
  });
  LARDER_RETURN_IF_ERROR(status);
  std::ranges::copy_if(node.outputs, std::back_inserter(excerpt.outputs),
                       [](ValueId output) { return output != kAbsent; });
  return infer_(WriteExcerpt(excerpt, model_));
}

void Delegator::NoteLacking(const OnnxNode& node, const absl::Status& status) {
  lacking_.insert(node.op);
  first_lack_.Update(Annotate(status, node.Label()));
}

absl::Status Delegator::AddForeign(const OnnxNode& original, std::string reason) {
  LARDER_ASSIGN_OR_RETURN(const Hoisted hoisted, KeepTablesOutOf(original));
  const OnnxNode& node = hoisted.node;
  std::vector<ValueId> reads = OuterReadsOf(node);
  for (const ValueId read : reads) LARDER_RETURN_IF_ERROR(Provide(read));
  if (std::ranges::any_of(reads, [&](ValueId read) { return unknown_.contains(read); })) {
    unknown_.insert(node.outputs.begin(), node.outputs.end());
    const absl::Status status = HasRule(node.op) ? absl::OkStatus() : Infer(node, reads).status();
    if (absl::IsNotFound(status)) NoteLacking(node, status);
    return absl::OkStatus();
  }
  const absl::StatusOr<std::vector<ValueType>> types = Infer(node, reads);
  if (absl::IsNotFound(types.status()) || absl::IsUnimplemented(types.status())) {
    unknown_.insert(node.outputs.begin(), node.outputs.end());
    NoteLacking(node, types.status());
    return absl::OkStatus();
  }
  LARDER_RETURN_IF_ERROR(Annotate(types.status(), reason.empty() ? node.Label() : reason));
  auto type = types->begin();
  for (const ValueId output : node.outputs) {
    if (output != kAbsent) mixed_.types[output] = *type++;
  }
  mixed_.foreign.push_back({node, std::move(reads), std::move(reason), hoisted.whole_tables});
  return absl::OkStatus();
}

// Makes the value available to foreign nodes.
absl::Status Delegator::Provide(ValueId value) {
  if (mixed_.types.contains(value) || unknown_.contains(value)) return absl::OkStatus();
  const absl::StatusOr<Value> tensor = scope_.FindTensor(value);
  if (!tensor.ok()) {
    // Larder's sequences exist only during the import, so ONNX Runtime has to run the node that
    // builds this sequence.
    const OnnxNode& producer = *producers_.at(value);
    return AddForeign(producer, absl::StrCat(producer.Label(), ": its sequence is read there"));
  }
  if (const auto source = mixed_.received.find(tensor->id()); source != mixed_.received.end()) {
    // Passing the value through a Larder program would split ONNX Runtime's subgraph in two.
    return AddForeign({.op = "Identity", .inputs = {source->second}, .outputs = {value}}, "");
  }
  Send(value, *tensor);
  return absl::OkStatus();
}

void Delegator::Send(ValueId value, Value tensor) {
  mixed_.sent[value] = tensor.id();
  mixed_.types[value] = TypeOf(tensor.node());
}

absl::StatusOr<Value> Delegator::Receive(ValueId value) {
  ValueType& type = mixed_.types.at(value);
  TensorSpec spec{.name = NameOf(value, model_), .type = static_cast<DType>(type.element_type)};
  for (const AxisSpec& axis : *type.axes) {
    std::string_view name = axis.name;
    spec.axes.push_back({axis.size, absl::ConsumePrefix(&name, kSymbolPrefix)
                                        ? std::string(name)
                                        : absl::StrCat(kRunTimeSymbolPrefix, spec.name, "[",
                                                       spec.axes.size(), "]")});
  }
  Builder& builder = scope_.builder();
  builder.set_origin(absl::StrCat("'", spec.name, "'"));
  const Value input = builder.Add(InputOp{spec.name}, {}, spec.type, shapes_.Of(spec));
  LARDER_RETURN_IF_ERROR(builder.status());
  mixed_.received[input.id()] = value;
  type = TypeOf(input.node());
  return input;
}

bool Delegator::IsTable(ValueId value) const {
  if (value == kAbsent) return false;
  const auto found = model_.weights.find(NameOf(value, model_));
  if (found == model_.weights.end()) return false;
  const Weight& weight = found->second;
  return weight.shape.size() == 2 && weight.size > 0 &&
         (weight.type == DType::kFloat32 || weight.type == DType::kFloat16);
}

absl::StatusOr<Hoisted> Delegator::KeepTablesOutOf(const OnnxNode& node) {
  const auto is_table = [&](ValueId value) { return IsTable(value); };
  const auto is_outer_ids = [&](ValueId value) {
    if (!producers_.contains(value)) return false;
    const absl::StatusOr<Value> ids = scope_.FindTensor(value);
    return ids.ok() && (ids->type() == DType::kInt64 || ids->type() == DType::kInt32);
  };
  const auto new_value = [&] { return NewValue(); };
  Hoisted hoisted = HoistLookups(node, {is_table, is_outer_ids, new_value});
  Builder& builder = scope_.builder();
  for (const HoistedLookup& lookup : hoisted.lookups) {
    builder.set_origin(node.Label());
    LARDER_ASSIGN_OR_RETURN(const Value table, scope_.FindTensor(lookup.table));
    LARDER_ASSIGN_OR_RETURN(const Value ids, scope_.FindTensor(lookup.ids));
    Send(lookup.rows, graph::Take(table, Flatten(ids), 0));
    Send(lookup.positions, Reshape(Positions(builder, {ids.element_count()}, 0), ids.shape()));
  }
  LARDER_RETURN_IF_ERROR(builder.status());
  return hoisted;
}

bool Delegator::IsLookupOfOpaqueIds(const OnnxNode& node) {
  if (!GathersRows(node)) return false;
  const auto ids = mixed_.types.find(node.inputs[1]);
  if (ids == mixed_.types.end() || !ids->second.containers.empty() || ids->second.axes.has_value())
    return false;
  const std::optional<DType> type = DTypeFromNumber(ids->second.element_type);
  const absl::StatusOr<Value> table = scope_.FindTensor(node.inputs[0]);
  return (type == DType::kInt64 || type == DType::kInt32) && table.ok() && table->node().constant &&
         table->rank() == 2;
}

// Imports a lookup whose ids have an unknown rank. Larder still reads the rows, so the table stays
// behind the row cache. ONNX Runtime only flattens the ids and reshapes the result.
absl::Status Delegator::SplitLookup(const OnnxNode& node) {
  LARDER_ASSIGN_OR_RETURN(const Value table, scope_.FindTensor(node.inputs[0]));
  const ValueId ids = node.inputs[1];
  const auto send = [&](Value tensor) {
    const ValueId value = NewValue();
    Send(value, tensor);
    return value;
  };
  Builder& builder = scope_.builder();
  const ValueId flat = NewValue();
  LARDER_RETURN_IF_ERROR(AddForeign(
      {.op = "Reshape", .inputs = {ids, send(Sizes(builder, {-1}, {1}))}, .outputs = {flat}}, ""));
  mixed_.types[flat].axes = std::vector<AxisSpec>(1);
  LARDER_ASSIGN_OR_RETURN(const Value flat_ids, Receive(flat));
  builder.set_origin(node.Label());
  const ValueId rows = send(graph::Take(table, flat_ids, 0));
  const ValueId width = send(Sizes(builder, {table.shape()[1]}, {1}));
  LARDER_RETURN_IF_ERROR(builder.status());

  const ValueId id_shape = NewValue();
  const ValueId shape = NewValue();
  OnnxNode reshape{
      .op = "Reshape", .name = node.name, .inputs = {rows, shape}, .outputs = node.outputs};
  if (model_.opset >= kFirstOpsetWithAllowZero) reshape.attributes["allowzero"] = int64_t{1};
  LARDER_RETURN_IF_ERROR(AddForeign({.op = "Shape", .inputs = {ids}, .outputs = {id_shape}}, ""));
  LARDER_RETURN_IF_ERROR(AddForeign({.op = "Concat",
                                     .inputs = {id_shape, width},
                                     .outputs = {shape},
                                     .attributes = {{"axis", int64_t{0}}}},
                                    ""));
  return AddForeign(reshape, "");
}

}  // namespace larder::graph
