#include "flow/graph/onnx/excerpt.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <set>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/onnx/for_each_tensor.h"
#include "flow/graph/onnx/messages.h"

namespace larder::graph {
namespace {

using fallback::ValueType;

constexpr int64_t kIrVersion = 10;
// For the Identity nodes of a model that has no operator of ONNX's own.
constexpr int64_t kDefaultOpset = 18;
constexpr size_t kLargestShapeWeight = 256;
constexpr size_t kLargestModel = std::numeric_limits<int>::max();

// ONNX Runtime refuses a whole model whose opset is newer than its own, whichever operators it has.
// The opsets after the one that every supported release reads, up to `kNewestCompatibleOpset`, give
// existing operators only further types, attributes and ranks, which a release that lacks them
// refuses. An excerpt can therefore claim the older opset, unless it has one of the new operators.
constexpr int64_t kWidelyReadOpset = 25;
constexpr int64_t kNewestCompatibleOpset = 29;
constexpr auto kOperatorsOfNewerOpsets = std::to_array<std::string_view>({
    "BitCast",
    "CausalConvWithState",
    "CumProd",
    "DequantizePacked",
    "Expm1",
    "GeGLU",
    "GroupedMatMul",
    "LinearAttention",
    "Log1p",
    "LogCumSumExp",
    "Pack",
    "SwiGLU",
    "Unpack",
    "HammingWindow",  // Opset 29 changes its default coefficients.
});

void WriteType(const ValueType& type, onnx::TypeProto* proto) {
  for (const ValueType::Container& container : type.containers) {
    switch (container.kind) {
      case ValueType::Container::Kind::kSequence:
        proto = proto->mutable_sequence_type()->mutable_elem_type();
        break;
      case ValueType::Container::Kind::kOptional:
        proto = proto->mutable_optional_type()->mutable_elem_type();
        break;
      case ValueType::Container::Kind::kMap:
        proto->mutable_map_type()->set_key_type(container.key_type);
        proto = proto->mutable_map_type()->mutable_value_type();
    }
  }
  proto->mutable_tensor_type()->set_elem_type(type.element_type);
  if (!type.axes.has_value()) return;
  onnx::TensorShapeProto& shape = *proto->mutable_tensor_type()->mutable_shape();
  for (const AxisSpec& axis : *type.axes) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (!axis.name.empty()) dim.set_dim_param(axis.name);
    if (axis.size.has_value()) dim.set_dim_value(*axis.size);
  }
}

class Writer {
 public:
  explicit Writer(const OnnxModel& model) : model_(model) {}

  std::string Run(const Excerpt& excerpt) && {
    proto_.set_ir_version(kIrVersion);
    onnx::OperatorSetIdProto& own_opset = *proto_.add_opset_import();
    for (const auto& [domain, version] : model_.other_opsets) {
      onnx::OperatorSetIdProto& opset = *proto_.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(version);
    }
    Scope main{.graph = *proto_.mutable_graph()};
    main.graph.set_name("fallback");
    for (const auto& [value, type] : excerpt.inputs) {
      onnx::ValueInfoProto& input = *main.graph.add_input();
      input.set_name(Define(value, main));
      WriteType(type, input.mutable_type());
    }
    for (const OnnxNode* node : excerpt.nodes) WriteNode(*node, main);
    for (const ValueId output : excerpt.outputs)
      main.graph.add_output()->set_name(Use(output, main));
    own_opset.set_version(Opset());
    return proto_.SerializeAsString();
  }

 private:
  struct Scope {
    onnx::GraphProto& graph;
    Scope* outer = nullptr;
    std::map<ValueId, std::string> names;
  };

  int64_t Opset() const {
    if (model_.opset == 0) return kDefaultOpset;
    if (has_newer_operator_ || model_.opset > kNewestCompatibleOpset) return model_.opset;
    return std::min(model_.opset, kWidelyReadOpset);
  }

  // ONNX Runtime requires node names to be unique, and value names too.
  static std::string Unique(std::string name, std::set<std::string>& taken) {
    while (!taken.insert(name).second) absl::StrAppend(&name, "#", taken.size());
    return name;
  }

  std::string Define(ValueId value, Scope& scope) {
    if (value == kAbsent) return "";
    return scope.names[value] = Unique(NameOf(value, model_), value_names_);
  }

  // Returns the name under which `scope` reads the value. A weight becomes an initializer of the
  // main graph. However, shape inference sees only a graph's own initializers, so each subgraph
  // gets a copy of the weights that decide shapes.
  std::string Use(ValueId value, Scope& scope) {
    if (value == kAbsent) return "";
    if (const auto found = scope.names.find(value); found != scope.names.end())
      return found->second;
    if (scope.outer != nullptr && !IsShapeWeight(value, model_)) return Use(value, *scope.outer);
    onnx::TensorProto& tensor = *scope.graph.add_initializer();
    tensor.set_name(Define(value, scope));
    tensor.set_doc_string(NameOf(value, model_));
    return tensor.name();
  }

  void WriteNode(const OnnxNode& node, Scope& scope) {
    onnx::NodeProto& proto = *scope.graph.add_node();
    has_newer_operator_ |= std::ranges::count(kOperatorsOfNewerOpsets, node.op) > 0;
    const size_t dot = node.op.rfind('.');
    if (dot != std::string::npos) proto.set_domain(node.op.substr(0, dot));
    proto.set_op_type(node.op.substr(dot + 1));
    proto.set_name(Unique(node.name, node_names_));
    for (const ValueId input : node.inputs) proto.add_input(Use(input, scope));
    for (const auto& [name, attribute] : node.attributes) {
      onnx::AttributeProto& written = *proto.add_attribute();
      WriteAttribute(attribute, scope, written);
      written.set_name(name);
    }
    for (const ValueId output : node.outputs) proto.add_output(Define(output, scope));
  }

  void WriteAttribute(const Attribute& attribute, Scope& scope, onnx::AttributeProto& proto) {
    const auto write = absl::Overload(
        [&](const OtherAttribute& other) {
          return proto.ParseFromString(other.proto) ? proto.type()
                                                    : onnx::AttributeProto::UNDEFINED;
        },
        [&](int64_t number) {
          proto.set_i(number);
          return onnx::AttributeProto::INT;
        },
        [&](float number) {
          proto.set_f(number);
          return onnx::AttributeProto::FLOAT;
        },
        [&](const std::string& text) {
          proto.set_s(text);
          return onnx::AttributeProto::STRING;
        },
        [&](const std::vector<int64_t>& numbers) {
          proto.mutable_ints()->Assign(numbers.begin(), numbers.end());
          return onnx::AttributeProto::INTS;
        },
        [&](WeightAttribute weight) {
          proto.mutable_t()->set_doc_string(NameOf(weight.value, model_));
          return onnx::AttributeProto::TENSOR;
        },
        [&](const std::shared_ptr<OnnxGraph>& graph) {
          WriteSubgraph(*graph, {.graph = *proto.mutable_g(), .outer = &scope});
          return onnx::AttributeProto::GRAPH;
        });
    proto.set_type(std::visit(write, attribute));
  }

  static void Declare(const std::string& name, const std::string& type,
                      onnx::ValueInfoProto& port) {
    port.set_name(name);
    if (type.empty() || !port.mutable_type()->ParseFromString(type)) port.clear_type();
  }

  void WriteSubgraph(const OnnxGraph& graph, Scope scope) {
    scope.graph.set_name(Unique("subgraph", node_names_));
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      Declare(Define(graph.inputs[i], scope), graph.input_types[i], *scope.graph.add_input());
    }
    std::set<ValueId> own(graph.inputs.begin(), graph.inputs.end());
    for (const OnnxNode& node : graph.nodes) {
      WriteNode(node, scope);
      own.insert(node.outputs.begin(), node.outputs.end());
    }
    for (size_t i = 0; i < graph.outputs.size(); ++i) {
      std::string name = Use(graph.outputs[i], scope);
      // A subgraph may return only its own values, and each once.
      if (own.erase(graph.outputs[i]) == 0) {
        onnx::NodeProto& copy = *scope.graph.add_node();
        copy.set_op_type("Identity");
        copy.add_input(name);
        name = Unique(name, value_names_);
        copy.add_output(name);
      }
      Declare(name, graph.output_types[i], *scope.graph.add_output());
    }
  }

  const OnnxModel& model_;
  onnx::ModelProto proto_;
  std::set<std::string> node_names_;
  std::set<std::string> value_names_;
  bool has_newer_operator_ = false;
};

// `room` is how many more bytes the model may take.
absl::Status ReadRawData(const Weight& weight, size_t& room, onnx::TensorProto& tensor) {
  if (weight.size > room) {
    return absl::ResourceExhaustedError(
        "a subgraph for ONNX Runtime has more than 2 GiB of weights");
  }
  room -= weight.size;
  tensor.mutable_raw_data()->resize(weight.size);
  return weight.Read(tensor.mutable_raw_data()->data());
}

absl::Status FillIn(const OnnxModel& model, size_t& room, onnx::TensorProto& tensor) {
  const std::string& weight_name = tensor.doc_string();
  if (const auto found = model.weights.find(weight_name); found != model.weights.end()) {
    const Weight& weight = found->second;
    tensor.set_data_type(static_cast<int>(weight.type));
    tensor.mutable_dims()->Assign(weight.shape.begin(), weight.shape.end());
    return ReadRawData(weight, room, tensor);
  }
  const auto found = model.other_weights.find(weight_name);
  if (found == model.other_weights.end()) {
    return absl::NotFoundError(absl::StrCat("the model uses no weight named '", weight_name, "'"));
  }
  const OtherWeight& weight = found->second;
  const std::string name = tensor.name();
  if (!tensor.ParseFromString(weight.proto)) return absl::DataLossError("a weight is damaged");
  tensor.set_name(name);
  return weight.bytes.has_value() ? ReadRawData(*weight.bytes, room, tensor) : absl::OkStatus();
}

}  // namespace

std::string NameOf(ValueId value, const OnnxModel& model) {
  return value < std::ssize(model.names) ? model.names[value] : absl::StrCat("#", value);
}

bool IsShapeWeight(ValueId value, const OnnxModel& model) {
  const auto found = model.weights.find(NameOf(value, model));
  if (found == model.weights.end()) return false;
  const Weight& weight = found->second;
  return (weight.type == DType::kInt64 || weight.type == DType::kInt32) &&
         weight.shape.size() <= 1 && weight.size <= kLargestShapeWeight;
}

std::string WriteExcerpt(const Excerpt& excerpt, const OnnxModel& model) {
  return Writer(model).Run(excerpt);
}

absl::StatusOr<std::string> FillInWeights(std::string_view excerpt, const OnnxModel& model) {
  onnx::ModelProto proto;
  if (!proto.ParseFromString(excerpt)) {
    return absl::InvalidArgumentError("a subgraph for ONNX Runtime is nested too deeply");
  }
  // Leaves room for the rest to double, as types and shapes are filled in.
  size_t room = kLargestModel - std::min(2 * excerpt.size() + (1 << 20), kLargestModel);
  const auto fill_in = [&](onnx::TensorProto& tensor) { return FillIn(model, room, tensor); };
  for (onnx::TensorProto& tensor : *proto.mutable_graph()->mutable_initializer())
    LARDER_RETURN_IF_ERROR(fill_in(tensor));
  LARDER_RETURN_IF_ERROR(ForEachTensor(*proto.mutable_graph()->mutable_node(), fill_in));
  return proto.SerializeAsString();
}

}  // namespace larder::graph
