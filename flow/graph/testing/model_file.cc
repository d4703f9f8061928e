#include "flow/graph/testing/model_file.h"

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/path.h"
#include "flow/graph/onnx/messages.h"
#include "onnx/defs/parser.h"

namespace larder {
namespace {

constexpr std::string_view kDefaultHeader = R"(<ir_version: 10, opset_import: ["" : 18]>)";

onnx::ModelProto Parse(std::string_view text) {
  const bool has_header = absl::StripLeadingAsciiWhitespace(text).starts_with('<');
  const std::string whole = absl::StrCat(has_header ? "" : kDefaultHeader, text);
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  CHECK(status.IsOK()) << status.ErrorMessage();
  return model;
}

onnx::TensorProto& Declare(const std::string& name, const Tensor& tensor, onnx::ModelProto& model) {
  CHECK(tensor.type() != DType::kString) << name;
  onnx::TensorProto& proto = *model.mutable_graph()->add_initializer();
  proto.set_name(name);
  proto.set_data_type(static_cast<int>(tensor.type()));
  for (const int64_t size : tensor.shape()) proto.add_dims(size);
  return proto;
}

void AddEntry(std::string_view key, const absl::AlphaNum& value, onnx::TensorProto& tensor) {
  onnx::StringStringEntryProto& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(value.Piece());
}

}  // namespace

std::string SerializeModel(std::string_view text, const Initializers& initializers) {
  onnx::ModelProto model = Parse(text);
  for (const auto& [name, tensor] : initializers) {
    Declare(name, tensor, model).set_raw_data(tensor.bytes());
  }
  return model.SerializeAsString();
}

std::string WriteModel(const std::string& folder, std::string_view text,
                       const Initializers& initializers, const ModelFileOptions& options) {
  std::string path = absl::StrCat(folder, "/", options.name);
  if (!options.external_data) {
    CHECK_OK(WriteFileAtomically(path, SerializeModel(text, initializers)));
    return path;
  }
  onnx::ModelProto model = Parse(text);
  std::string data;
  for (const auto& [name, tensor] : initializers) {
    onnx::TensorProto& proto = Declare(name, tensor, model);
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    AddEntry("location", FileNameOf(path) + ".data", proto);
    AddEntry("offset", data.size(), proto);
    AddEntry("length", tensor.byte_size(), proto);
    data += tensor.bytes();
  }
  CHECK_OK(WriteFileAtomically(path + ".data", data));
  CHECK_OK(WriteFileAtomically(path, model.SerializeAsString()));
  return path;
}

}  // namespace larder
