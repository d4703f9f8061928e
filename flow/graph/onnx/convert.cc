#include "flow/graph/onnx/convert.h"

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/onnx/decode_tensor.h"
#include "flow/graph/onnx/sort_graph.h"

namespace larder::graph {
namespace {

// The depth counts subgraphs and function calls together. The number of nodes counts every inlined
// node.
constexpr int kMaxDepth = 32;
constexpr int kMaxNodes = 200'000;
// Each call of a function copies its attributes and constants.
constexpr size_t kMaxInlinedBytes = size_t{256} << 20;

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Attributes = std::map<std::string_view, const onnx::AttributeProto*>;
using FunctionName = std::tuple<std::string_view, std::string_view, std::string_view>;

bool IsOnnxDomain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

bool IsPlainConstant(const onnx::NodeProto& node) {
  return node.op_type() == "Constant" && node.domain().empty() && node.input().empty() &&
         node.output_size() == 1 && !node.output(0).empty() && node.attribute_size() == 1 &&
         node.attribute(0).has_t() && node.attribute(0).ref_attr_name().empty();
}

// The names that a graph or the body of a function can see.
struct NameScope {
  absl::StatusOr<ValueId> Find(std::string_view name) const {
    for (const NameScope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end())
        return found->second;
    }
    return absl::InvalidArgumentError(absl::StrCat("nothing defines the value '", name, "'"));
  }

  const NameScope* outer = nullptr;
  // The attributes of the function call that is being inlined, if any.
  const Attributes* arguments = nullptr;
  int depth = 0;
  absl::flat_hash_map<std::string_view, ValueId> values;
};

// A node's attributes, with references to those of an enclosing call followed.
Attributes AttributesOf(const onnx::NodeProto& node, const NameScope& scope) {
  Attributes attributes;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.ref_attr_name().empty()) {
      attributes[attribute.name()] = &attribute;
    } else if (scope.arguments != nullptr && scope.arguments->contains(attribute.ref_attr_name())) {
      attributes[attribute.name()] = scope.arguments->at(attribute.ref_attr_name());
    }
  }
  return attributes;
}

class Converter {
 public:
  explicit Converter(const onnx::ModelProto& proto) : proto_(proto) {
    for (const onnx::FunctionProto& function : proto.functions()) {
      functions_[{function.domain(), function.name(), function.overload()}] = &function;
    }
  }

  absl::StatusOr<OnnxModel> Run(DataFiles& files) && {
    NoteOpset(proto_.opset_import());
    LARDER_RETURN_IF_ERROR(ConvertGraph(proto_.graph(), NameScope{}, model_.graph));
    LARDER_RETURN_IF_ERROR(DecodePorts());
    LARDER_RETURN_IF_ERROR(DecodeWeights(files));
    model_.files = files.opened();
    return std::move(model_);
  }

 private:
  void NoteOpset(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
    for (const onnx::OperatorSetIdProto& opset : imports) {
      if (!IsOnnxDomain(opset.domain())) {
        model_.other_opsets.emplace(opset.domain(), opset.version());
      } else if (model_.opset == 0) {
        model_.opset = opset.version();
      }
    }
  }

  // `name` outlives the converter's run.
  ValueId NewValue(std::string_view name) {
    const auto id = static_cast<ValueId>(model_.names.size());
    while (!taken_names_.insert(name).second)
      name = made_names_.emplace_back(absl::StrCat(name, "#", id));
    model_.names.emplace_back(name);
    return id;
  }

  absl::StatusOr<ValueId> Define(std::string_view name, NameScope& scope) {
    const auto [entry, fresh] = scope.values.try_emplace(name);
    if (!fresh) {
      return absl::InvalidArgumentError(absl::StrCat("the value '", name, "' is defined twice"));
    }
    return entry->second = NewValue(name);
  }

  absl::Status ConvertGraph(const onnx::GraphProto& proto, NameScope scope, OnnxGraph& graph) {
    if (proto.sparse_initializer_size() > 0)
      return absl::UnimplementedError("sparse initializers are not supported");
    for (const onnx::TensorProto& tensor : proto.initializer()) {
      LARDER_ASSIGN_OR_RETURN(const ValueId value, Define(tensor.name(), scope));
      tensors_[value] = &tensor;
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      const auto known = scope.values.find(input.name());
      if (known != scope.values.end() && tensors_.contains(known->second)) {
        if (scope.depth == 0) NoteOptionalInput(input, known->second);
        continue;
      }
      LARDER_ASSIGN_OR_RETURN(graph.inputs.emplace_back(), Define(input.name(), scope));
      if (scope.depth == 0) {
        inputs_.push_back(&input);
      } else {
        graph.input_types.push_back(input.type().SerializeAsString());
      }
    }
    LARDER_RETURN_IF_ERROR(ConvertNodes(proto.node(), scope, graph));
    for (const onnx::ValueInfoProto& output : proto.output()) {
      LARDER_ASSIGN_OR_RETURN(graph.outputs.emplace_back(), scope.Find(output.name()));
      if (scope.depth > 0) graph.output_types.push_back(output.type().SerializeAsString());
    }
    return SortGraph(graph);
  }

  // Before IR version 4 every initializer had to be listed as an input, and was constant all the
  // same. No caller could supply an input of a type that Larder lacks.
  void NoteOptionalInput(const onnx::ValueInfoProto& input, ValueId value) {
    absl::StatusOr<TensorSpec> spec = DecodePort(input);
    if (proto_.ir_version() >= 4 && spec.ok())
      model_.optional_inputs.push_back({*std::move(spec), value});
  }

  absl::Status ConvertNodes(const Nodes& nodes, NameScope& scope, OnnxGraph& graph) {
    node_count_ += nodes.size() + 1;
    if (scope.depth > kMaxDepth || node_count_ > kMaxNodes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the model has more than ", kMaxNodes,
                       " nodes, or subgraphs and function calls more than ", kMaxDepth, " deep"));
    }
    scope.values.reserve(scope.values.size() + nodes.size());
    if (graph.nodes.empty()) graph.nodes.reserve(nodes.size());
    // All outputs are defined first, since tools that edit graphs often leave the nodes out of
    // order.
    for (const onnx::NodeProto& node : nodes) {
      for (const std::string& output : node.output()) {
        if (!output.empty()) LARDER_RETURN_IF_ERROR(Define(output, scope).status());
      }
    }
    for (const onnx::NodeProto& node : nodes)
      LARDER_RETURN_IF_ERROR(ConvertNode(node, scope, graph));
    return absl::OkStatus();
  }

  absl::Status ConvertNode(const onnx::NodeProto& proto, const NameScope& scope, OnnxGraph& graph) {
    // Half of the nodes in an exporter's loops are plain constants, which need none of the work
    // below.
    if (scope.arguments == nullptr && IsPlainConstant(proto)) {
      tensors_[scope.values.at(proto.output(0))] = &proto.attribute(0).t();
      return absl::OkStatus();
    }
    OnnxNode node{
        .op = IsOnnxDomain(proto.domain()) ? proto.op_type()
                                           : absl::StrCat(proto.domain(), ".", proto.op_type()),
        .name = proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name()};
    node.inputs.reserve(proto.input_size());
    for (const std::string& name : proto.input()) {
      const absl::StatusOr<ValueId> input = name.empty() ? kAbsent : scope.Find(name);
      if (!input.ok()) return Annotate(input.status(), node.Label());
      node.inputs.push_back(*input);
    }
    for (const std::string& name : proto.output())
      node.outputs.push_back(name.empty() ? kAbsent : scope.values.at(name));

    const Attributes attributes = AttributesOf(proto, scope);
    if (scope.arguments != nullptr) LARDER_RETURN_IF_ERROR(CountInlined(proto, attributes));
    if (node.op == "Constant") return Annotate(ConvertConstant(node, attributes), node.Label());
    const auto function = functions_.find({proto.domain(), proto.op_type(), proto.overload()});
    if (function != functions_.end())
      return Inline(*function->second, node, attributes, scope.depth + 1, graph);
    for (const auto& [name, attribute] : attributes) {
      LARDER_ASSIGN_OR_RETURN(node.attributes[std::string(name)],
                              ConvertAttribute(*attribute, node, scope));
    }
    graph.nodes.push_back(std::move(node));
    return absl::OkStatus();
  }

  absl::Status CountInlined(const onnx::NodeProto& proto, const Attributes& attributes) {
    inlined_bytes_ += sizeof(ValueId) * (proto.input_size() + proto.output_size());
    for (const auto& [name, attribute] : attributes) inlined_bytes_ += attribute->ByteSizeLong();
    if (inlined_bytes_ <= kMaxInlinedBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the model's functions expand to more than ", kMaxInlinedBytes >> 20, " MiB"));
  }

  absl::Status ConvertConstant(const OnnxNode& node, const Attributes& attributes) {
    if (attributes.size() != 1 || node.outputs.size() != 1)
      return absl::InvalidArgumentError("it must have one value");
    const onnx::AttributeProto& value = *attributes.begin()->second;
    if (!value.has_t()) {
      LARDER_ASSIGN_OR_RETURN(made_tensors_.emplace_back(), TensorFromAttribute(value));
    }
    tensors_[node.outputs[0]] = value.has_t() ? &value.t() : &made_tensors_.back();
    return absl::OkStatus();
  }

  absl::StatusOr<Attribute> ConvertAttribute(const onnx::AttributeProto& attribute,
                                             const OnnxNode& node, const NameScope& scope) {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return Attribute(attribute.i());
      case onnx::AttributeProto::FLOAT:
        return Attribute(attribute.f());
      case onnx::AttributeProto::STRING:
        return Attribute(attribute.s());
      case onnx::AttributeProto::INTS:
        return Attribute(std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end()));
      case onnx::AttributeProto::TENSOR: {
        const ValueId value =
            NewValue(made_names_.emplace_back(absl::StrCat(node.name, ".", attribute.name())));
        tensors_[value] = &attribute.t();
        return Attribute(WeightAttribute{value});
      }
      case onnx::AttributeProto::GRAPH: {
        auto graph = std::make_shared<OnnxGraph>();
        const NameScope inner{
            .outer = &scope, .arguments = scope.arguments, .depth = scope.depth + 1};
        LARDER_RETURN_IF_ERROR(ConvertGraph(attribute.g(), inner, *graph));
        return Attribute(std::move(graph));
      }
      case onnx::AttributeProto::UNDEFINED:
        return absl::InvalidArgumentError(
            absl::StrCat(node.Label(), ": attribute '", attribute.name(), "' has no type"));
      case onnx::AttributeProto::GRAPHS:
        return absl::UnimplementedError(absl::StrCat(node.Label(), " has a list of subgraphs"));
      default:
        return Attribute(OtherAttribute{attribute.SerializeAsString()});
    }
  }

  absl::Status Inline(const onnx::FunctionProto& function, const OnnxNode& call,
                      Attributes arguments, int depth, OnnxGraph& graph) {
    if (std::ssize(call.inputs) > function.input_size() ||
        std::ssize(call.outputs) > function.output_size()) {
      return absl::InvalidArgumentError(
          absl::StrCat(call.Label(), " has more inputs or outputs than its function"));
    }
    for (const auto& [name, argument] : arguments) {
      // The names in a graph argument would be resolved in the function's scope instead of the
      // caller's.
      if (argument->has_g()) {
        return absl::UnimplementedError(
            absl::StrCat(call.Label(), " passes a graph to a function"));
      }
    }
    NoteOpset(function.opset_import());
    for (const onnx::AttributeProto& preset : function.attribute_proto())
      arguments.emplace(preset.name(), &preset);
    NameScope body{.arguments = &arguments, .depth = depth};
    for (int i = 0; i < function.input_size(); ++i) {
      body.values[function.input(i)] = i < std::ssize(call.inputs) ? call.inputs[i] : kAbsent;
    }
    LARDER_RETURN_IF_ERROR(ConvertNodes(function.node(), body, graph));
    for (int i = 0; i < std::ssize(call.outputs); ++i) {
      LARDER_ASSIGN_OR_RETURN(const ValueId result, body.Find(function.output(i)));
      graph.nodes.push_back(
          {.op = "Identity", .name = call.name, .inputs = {result}, .outputs = {call.outputs[i]}});
    }
    return absl::OkStatus();
  }

  absl::Status DecodePorts() {
    for (const onnx::ValueInfoProto* input : inputs_) {
      absl::StatusOr<TensorSpec> spec = DecodePort(*input);
      if (!spec.ok()) return Annotate(spec.status(), absl::StrCat("input '", input->name(), "'"));
      model_.inputs.push_back(*std::move(spec));
    }
    for (const onnx::ValueInfoProto& output : proto_.graph().output()) {
      if (output.type().value_case() != onnx::TypeProto::VALUE_NOT_SET &&
          !output.type().has_tensor_type()) {
        return absl::UnimplementedError(
            absl::StrCat("output '", output.name(), "' is not a tensor"));
      }
      const absl::StatusOr<TensorSpec> spec = DecodePort(output);
      model_.declared_outputs.push_back(spec.ok() && !spec->any_rank ? std::optional(*spec)
                                                                     : std::nullopt);
    }
    return model_.graph.outputs.empty() ? absl::InvalidArgumentError("the model has no outputs")
                                        : absl::OkStatus();
  }

  absl::Status DecodeWeights(DataFiles& files) {
    std::vector<bool> used(model_.names.size());
    for (const ValueId output : model_.graph.outputs) used[output] = true;
    for (const OnnxNode& node : model_.graph.nodes)
      node.ForEachUse([&](ValueId value) { used[value] = true; });
    for (const auto& [value, tensor] : tensors_) {
      if (value == kAbsent || !used[value]) continue;
      const std::string& name = model_.names[value];
      if (const absl::Status status = AddWeight(name, *tensor, files); !status.ok())
        return Annotate(status, absl::StrCat("weight '", name, "'"));
    }
    return absl::OkStatus();
  }

  absl::Status AddWeight(const std::string& name, const onnx::TensorProto& tensor,
                         DataFiles& files) {
    if (DTypeFromNumber(tensor.data_type()).value_or(DType::kString) == DType::kString) {
      LARDER_ASSIGN_OR_RETURN(model_.other_weights[name], DecodeOtherWeight(tensor, files));
    } else {
      LARDER_ASSIGN_OR_RETURN(model_.weights[name], DecodeWeight(tensor, files));
    }
    return absl::OkStatus();
  }

  const onnx::ModelProto& proto_;
  std::map<FunctionName, const onnx::FunctionProto*> functions_;
  OnnxModel model_;
  int node_count_ = 0;
  size_t inlined_bytes_ = 0;
  absl::flat_hash_set<std::string_view> taken_names_;
  std::deque<std::string> made_names_;
  std::vector<const onnx::ValueInfoProto*> inputs_;
  std::map<ValueId, const onnx::TensorProto*> tensors_;
  std::deque<onnx::TensorProto> made_tensors_;
};

}  // namespace

absl::StatusOr<OnnxModel> Convert(const onnx::ModelProto& proto, DataFiles& files) {
  return Converter(proto).Run(files);
}

}  // namespace larder::graph
