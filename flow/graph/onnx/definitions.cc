#include "flow/graph/onnx/definitions.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/graph/onnx/convert.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/declare.h"
#include "flow/graph/onnx/decode_tensor.h"
#include "flow/graph/onnx/for_each_tensor.h"
#include "flow/graph/onnx/parse_model.h"

namespace larder::graph {
namespace {

using Opsets = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

std::string FullName(std::string_view domain, std::string_view name, std::string_view overload) {
  return absl::StrCat(domain, domain.empty() ? "" : ".", name, overload.empty() ? "" : ":",
                      overload);
}

std::string FullName(const onnx::FunctionProto& function) {
  return FullName(function.domain(), function.name(), function.overload());
}

// If a name is defined twice, the last definition wins, as it does when functions are inlined.
absl::StatusOr<const onnx::FunctionProto*> Find(const onnx::ModelProto& model,
                                                std::string_view name) {
  for (int i = model.functions_size(); i-- > 0;) {
    if (FullName(model.functions(i)) == name) return &model.functions(i);
  }
  return absl::NotFoundError(absl::StrCat("there is no function '", name, "'"));
}

void Erase(std::string_view name, onnx::ModelProto& model) {
  auto& functions = *model.mutable_functions();
  functions.erase(std::remove_if(functions.begin(), functions.end(),
                                 [&](const auto& function) { return FullName(function) == name; }),
                  functions.end());
}

// A function's nodes are read under the opsets of the model that they are inlined into.
absl::Status CheckSameVersions(const Opsets& function, const Opsets& model) {
  for (const onnx::OperatorSetIdProto& wanted : function) {
    for (const onnx::OperatorSetIdProto& used : model) {
      if (wanted.domain() != used.domain() || wanted.version() == used.version()) continue;
      return absl::InvalidArgumentError(absl::StrCat("the function has version ", wanted.version(),
                                                     " of the opset '", wanted.domain(),
                                                     "', but the model has ", used.version()));
    }
  }
  return absl::OkStatus();
}

// Makes the function independent of the files that it came from.
absl::Status ReadTensorsIn(DataFiles files, onnx::FunctionProto& function) {
  const auto read = [&](onnx::TensorProto& tensor) -> absl::Status {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return absl::OkStatus();
    LARDER_ASSIGN_OR_RETURN(const OtherWeight weight, DecodeOtherWeight(tensor, files));
    tensor.clear_data_location();
    tensor.clear_external_data();
    tensor.mutable_raw_data()->resize(weight.bytes->size);
    LARDER_RETURN_IF_ERROR(weight.bytes->Read(tensor.mutable_raw_data()->data()));
    return weight.bytes->file->CheckUnmodified();
  };
  return ForEachTensor(*function.mutable_node(), read);
}

void WriteCall(const onnx::FunctionProto& function, absl::Span<const TensorSpec> inputs,
               onnx::GraphProto& graph) {
  onnx::NodeProto& call = *graph.add_node();
  call.set_domain(function.domain());
  call.set_op_type(function.name());
  call.set_overload(function.overload());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    call.add_input(inputs[i].name.empty() ? function.input(i) : inputs[i].name);
    Declare({call.input(i), inputs[i].type, inputs[i].axes}, *graph.add_input());
  }
  for (const std::string& output : function.output()) {
    call.add_output(output);
    graph.add_output()->set_name(output);
  }
}

}  // namespace

struct Definitions::Contents {
  // Works on a copy of `files`, because Convert may open more files and threads share `files`.
  absl::StatusOr<OnnxModel> Inline(const onnx::ModelProto& model) const {
    DataFiles copy = files;
    return Convert(model, copy);
  }

  DataFiles files;
  onnx::ModelProto proto;
};

absl::StatusOr<Definitions> Definitions::Read(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(File opened, File::Open(path));
  const auto file = std::make_shared<const File>(std::move(opened));
  auto contents = std::make_shared<Contents>(DataFiles(file));
  LARDER_RETURN_IF_ERROR(Annotate(ParseModel(*file, contents->proto), path));
  // Opens the external data now, so that it belongs to the same version as the model's file.
  LARDER_RETURN_IF_ERROR(Annotate(Convert(contents->proto, contents->files).status(), path));
  return Definitions(std::move(contents));
}

Definitions::Names Definitions::functions() const {
  Names names;
  for (const onnx::FunctionProto& function : contents_->proto.functions())
    names.insert(FullName(function));
  return names;
}

Definitions::Names Definitions::CalledBy(std::string_view function) const {
  std::map<std::string, const NodeProtos*, std::less<>> bodies;
  for (const onnx::FunctionProto& defined : contents_->proto.functions())
    bodies[FullName(defined)] = &defined.node();
  bodies[std::string(kGraph)] = &contents_->proto.graph().node();

  std::vector<const NodeProtos*> unread;
  const auto read_later = [&](std::string_view name) {
    if (const auto body = bodies.find(name); body != bodies.end()) unread.push_back(body->second);
  };
  Names called;
  for (read_later(function); !unread.empty();) {
    const NodeProtos& nodes = *unread.back();
    unread.pop_back();
    for (const onnx::NodeProto& node : nodes) {
      const auto [name, fresh] =
          called.insert(FullName(node.domain(), node.op_type(), node.overload()));
      if (fresh) read_later(*name);
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) unread.push_back(&attribute.g().node());
      }
    }
  }
  return called;
}

absl::StatusOr<Definitions> Definitions::With(std::string_view function,
                                              const Definitions& source) const {
  LARDER_ASSIGN_OR_RETURN(const onnx::FunctionProto* found,
                          Find(source.contents_->proto, function));
  LARDER_RETURN_IF_ERROR(CheckSameVersions(found->opset_import(), contents_->proto.opset_import()));
  auto changed = std::make_shared<Contents>(*contents_);
  Erase(function, changed->proto);
  LARDER_RETURN_IF_ERROR(
      ReadTensorsIn(source.contents_->files, *changed->proto.add_functions() = *found));
  return Definitions(std::move(changed));
}

Definitions Definitions::Without(std::string_view function) const {
  auto changed = std::make_shared<Contents>(*contents_);
  Erase(function, changed->proto);
  return Definitions(std::move(changed));
}

absl::StatusOr<OnnxModel> Definitions::GraphAsModel() const {
  return contents_->Inline(contents_->proto);
}

absl::StatusOr<OnnxModel> Definitions::FunctionAsModel(std::string_view function,
                                                       absl::Span<const TensorSpec> inputs) const {
  LARDER_ASSIGN_OR_RETURN(const onnx::FunctionProto* found, Find(contents_->proto, function));
  if (std::ssize(inputs) > found->input_size()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the function takes ", found->input_size(), " inputs, not ", inputs.size()));
  }
  onnx::ModelProto model;
  *model.mutable_opset_import() = contents_->proto.opset_import();
  *model.mutable_functions() = contents_->proto.functions();
  WriteCall(*found, inputs, *model.mutable_graph());
  return contents_->Inline(model);
}

}  // namespace larder::graph
