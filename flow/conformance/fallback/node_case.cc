#include "flow/conformance/fallback/node_case.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"
#include "flow/graph/onnx/messages.h"

namespace larder {
namespace {

template <typename Message>
Message ReadMessage(const std::string& path) {
  Message message;
  CHECK(message.ParseFromString(ReadFile(path).value())) << path;
  return message;
}

bool IsCommonTensor(const onnx::ValueInfoProto& port) {
  const std::optional<DType> type = DTypeFromNumber(port.type().tensor_type().elem_type());
  return type == DType::kFloat32 || type == DType::kInt32 || type == DType::kInt64 ||
         type == DType::kBool;
}

std::vector<Tensor> ReadTensors(const std::string& prefix, int count) {
  std::vector<Tensor> tensors;
  for (int i = 0; i < count; ++i) {
    const auto proto = ReadMessage<onnx::TensorProto>(absl::StrCat(prefix, i, ".pb"));
    const Tensor& tensor =
        tensors.emplace_back(Tensor::Allocate(static_cast<DType>(proto.data_type()),
                                              {proto.dims().begin(), proto.dims().end()})
                                 .value());
    CHECK_EQ(proto.raw_data().size(), tensor.byte_size()) << prefix << i;
    std::ranges::copy(proto.raw_data(), static_cast<char*>(tensor.data()));
  }
  return tensors;
}

void CollectOperators(const onnx::GraphProto& graph, std::set<std::string>& operators) {
  for (const onnx::NodeProto& node : graph.node()) {
    operators.insert(absl::StrCat(node.domain(), node.domain().empty() ? "" : ".", node.op_type()));
    for (const onnx::AttributeProto& attribute : node.attribute())
      CollectOperators(attribute.g(), operators);
  }
}

bool IsClose(float actual, float expected) {
  if (!std::isfinite(expected))
    return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= 1e-7 + 1e-3 * std::abs(expected);
}

}  // namespace

std::optional<NodeCase> NodeCase::Read(const std::string& folder) {
  NodeCase test{.name = FileNameOf(folder), .model_path = folder + "/model.onnx"};
  const onnx::GraphProto graph = ReadMessage<onnx::ModelProto>(test.model_path).graph();
  if (!std::ranges::all_of(graph.input(), IsCommonTensor) ||
      !std::ranges::all_of(graph.output(), IsCommonTensor))
    return std::nullopt;
  CollectOperators(graph, test.operators);
  test.inputs = ReadTensors(folder + "/test_data_set_0/input_", graph.input_size());
  test.outputs = ReadTensors(folder + "/test_data_set_0/output_", graph.output_size());
  return test;
}

NodeCase NodeCase::Frozen(const std::function<bool(const Tensor&)>& chosen,
                          const std::string& path) const {
  auto model = ReadMessage<onnx::ModelProto>(model_path);
  NodeCase frozen{.name = name, .model_path = path, .operators = operators, .outputs = outputs};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (!chosen(inputs[i])) {
      frozen.inputs.push_back(inputs[i]);
      continue;
    }
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(model.graph().input(i).name());
    tensor.set_data_type(static_cast<int>(inputs[i].type()));
    tensor.mutable_dims()->Assign(inputs[i].shape().begin(), inputs[i].shape().end());
    tensor.set_raw_data(inputs[i].bytes());
  }
  CHECK(std::ofstream(path, std::ios::binary) << model.SerializeAsString() << std::flush) << path;
  return frozen;
}

absl::Status NodeCase::Check(absl::Span<const Tensor> actual) const {
  if (actual.size() != outputs.size()) return absl::InternalError("wrong number of outputs");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& expected = outputs[i];
    if (actual[i].type() != expected.type() || actual[i].shape() != expected.shape()) {
      return absl::InternalError(absl::StrCat(
          "output ", i, " is ", NameOf(actual[i].type()), ShapeToString(actual[i].shape()),
          ", not ", NameOf(expected.type()), ShapeToString(expected.shape())));
    }
    const bool same =
        expected.type() == DType::kFloat32
            ? std::ranges::equal(actual[i].values<float>(), expected.values<float>(), IsClose)
            : actual[i].bytes() == expected.bytes();
    if (!same) return absl::InternalError(absl::StrCat("output ", i, " has wrong values"));
  }
  return absl::OkStatus();
}

}  // namespace larder
