#include "flow/serve/protocol/http_codec.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "flow/io/formats/json/json_text.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/json.h"
#include "flow/serve/protocol/json_tensor.h"
#include "flow/serve/protocol/memory_estimates.h"
#include "flow/serve/protocol/raw_request.h"
#include "flow/serve/protocol/wire_tensor.h"

namespace larder::serve {
namespace {

using Kind = Json::Kind;

enum class Presence : uint8_t { kRequired, kOptional };

std::string_view Describe(Kind kind) {
  switch (kind) {
    case Kind::kBool:
      return "true or false";
    case Kind::kString:
      return "a string";
    case Kind::kObject:
      return "an object";
    default:
      return "an array";
  }
}

// An optional member that is absent is read as an empty value.
absl::StatusOr<const Json*> Member(const Json& object, std::string_view key, Kind kind,
                                   Presence presence = Presence::kRequired) {
  static const Json* const kAbsent = new Json;
  if (object.kind != Kind::kObject) {
    return absl::InvalidArgumentError(absl::StrCat("expected an object with '", key, "'"));
  }
  const Json* const member = object.Find(key);
  if (member == nullptr) {
    if (presence == Presence::kOptional) return kAbsent;
    return absl::InvalidArgumentError(absl::StrCat("'", key, "' is missing"));
  }
  if (member->kind != kind) {
    return absl::InvalidArgumentError(absl::StrCat("'", key, "' must be ", Describe(kind)));
  }
  if (member->children.size() > kMaxListLength) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", key, "' has over ", kMaxListLength, " entries"));
  }
  return member;
}

std::optional<int64_t> AsInteger(const Json& json) {
  int64_t value = 0;
  if (json.kind == Kind::kNumber && absl::SimpleAtoi(json.text, &value)) return value;
  return std::nullopt;
}

// No parameter of the server is a fraction, so a fractional value is kept as text.
absl::StatusOr<Parameters> ParametersOf(const Json& owner) {
  LARDER_ASSIGN_OR_RETURN(const Json* const object,
                          Member(owner, "parameters", Kind::kObject, Presence::kOptional));
  Parameters parameters;
  for (const Json& member : object->children) {
    if (member.kind == Kind::kBool) {
      parameters.emplace(member.key, member.text == "true");
    } else if (const std::optional<int64_t> integer = AsInteger(member)) {
      parameters.emplace(member.key, *integer);
    } else if (member.kind == Kind::kString || member.kind == Kind::kNumber) {
      parameters.emplace(member.key, std::string(member.text));
    } else if (member.kind != Kind::kNull) {
      return absl::InvalidArgumentError(absl::StrCat("the parameter ", Quoted(member.key),
                                                     " must be a string, a number, true or false"));
    }
  }
  return parameters;
}

// Takes the tensor's bytes, if it is binary, from the front of `binary`.
absl::StatusOr<Tensor> DecodeInput(const Json& input, std::string_view& binary,
                                   int64_t max_decoded_bytes, const TensorSpec& spec) {
  LARDER_ASSIGN_OR_RETURN(const Json* const datatype, Member(input, "datatype", Kind::kString));
  LARDER_ASSIGN_OR_RETURN(const Json* const sizes, Member(input, "shape", Kind::kArray));
  Shape shape;
  for (const Json& size : sizes->children) {
    const std::optional<int64_t> integer = AsInteger(size);
    if (!integer) return absl::InvalidArgumentError("'shape' must hold integers below 2^63");
    shape.push_back(*integer);
  }
  LARDER_ASSIGN_OR_RETURN(const DeclaredTensor declared,
                          DeclaredTensor::Check(datatype->text, shape, max_decoded_bytes));
  LARDER_ASSIGN_OR_RETURN(const Json* const parameters,
                          Member(input, "parameters", Kind::kObject, Presence::kOptional));
  const Json* const given_size = parameters->Find("binary_data_size");
  if (given_size == nullptr) {
    LARDER_ASSIGN_OR_RETURN(const Json* const data, Member(input, "data", Kind::kDeferredArray));
    return DecodeJsonTensor(declared, data->source, spec);
  }
  const std::optional<int64_t> size = AsInteger(*given_size);
  if (!size)
    return absl::InvalidArgumentError("the parameter 'binary_data_size' has the wrong type");
  if (input.Find("data") != nullptr) {
    return absl::InvalidArgumentError("has both 'data' and 'binary_data_size'");
  }
  if (*size < 0 || *size > std::ssize(binary)) {
    return absl::InvalidArgumentError(absl::StrCat("'binary_data_size' is ", *size, ", but ",
                                                   binary.size(),
                                                   " bytes are left after the JSON"));
  }
  const std::string_view bytes = binary.substr(0, *size);
  binary.remove_prefix(*size);
  return DecodeRawTensor(declared, bytes);
}

void AppendParameters(const Parameters& parameters, std::string& out) {
  if (parameters.empty()) return;
  out += R"("parameters":{)";
  for (const auto& [name, value] : parameters) {
    absl::StrAppend(&out, JsonString(name), ":");
    if (const bool* const flag = std::get_if<bool>(&value)) {
      out += *flag ? "true," : "false,";
    } else if (const int64_t* const integer = std::get_if<int64_t>(&value)) {
      absl::StrAppend(&out, *integer, ",");
    } else {
      absl::StrAppend(&out, JsonString(std::get<std::string>(value)), ",");
    }
  }
  out.back() = '}';
  out += ',';
}

// Starts a tensor's JSON object, and leaves the closing brace to the caller.
void AppendTensorHead(std::string_view name, DType type, absl::Span<const int64_t> shape,
                      std::string& out) {
  if (!out.ends_with('[')) out += ',';
  absl::StrAppend(&out, R"({"name":)", JsonString(name), R"(,"datatype":")", DatatypeName(type),
                  R"(","shape":[)", absl::StrJoin(shape, ","), "]");
}

// Completes the unfinished object in `json` with a list of tensors named `key`.
absl::StatusOr<HttpBody> EndWithTensors(std::string json, std::string_view key,
                                        absl::Span<const NamedTensor> tensors) {
  constexpr size_t kRoomForEachHead = 256;
  json.reserve(json.size() + (tensors.size() + 1) * kRoomForEachHead +
               EncodedSizeBound(tensors, /*all_binary=*/false));
  absl::StrAppend(&json, JsonString(key), ":[");
  for (const auto& [name, tensor, is_binary] : tensors) {
    AppendTensorHead(name, tensor.type(), tensor.shape(), json);
    if (is_binary) {
      absl::StrAppend(&json, R"(,"parameters":{"binary_data_size":)", RawSizeOf(tensor), "}");
    } else {
      json += R"(,"data":)";
      if (const absl::Status status = AppendJsonTensor(tensor, json); !status.ok()) {
        return Annotate(status, Quoted(name));
      }
    }
    json += '}';
  }
  json += "]}";
  const size_t json_length = json.size();
  for (const NamedTensor& named : tensors) {
    if (named.binary) AppendRawTensor(named.tensor, json);
  }
  const bool has_binary = std::ranges::any_of(tensors, &NamedTensor::binary);
  return HttpBody{std::move(json), has_binary ? std::optional(json_length) : std::nullopt};
}

std::string SpecsJson(absl::Span<const TensorSpec> specs) {
  std::string json = "[";
  for (const TensorSpec& spec : specs) {
    Shape shape;
    for (const AxisSpec& axis : spec.axes) shape.push_back(axis.size.value_or(-1));
    AppendTensorHead(spec.name, spec.type, shape, json);
    json += '}';
  }
  return json + "]";
}

absl::StatusOr<JsonDocument> ParseOrEmpty(std::string_view body) {
  return ParseJson(Trimmed(body).empty() ? "{}" : body);
}

}  // namespace

absl::StatusOr<InferRequest> DecodeHttpInfer(std::string_view body,
                                             std::optional<size_t> json_length,
                                             int64_t max_decoded_bytes,
                                             const ModelMetadata& model) {
  if (json_length == 0) return DecodeRawRequest(body, model, max_decoded_bytes);
  const std::vector<TensorSpec>& specs = model.inputs;
  if (json_length.value_or(0) > body.size()) {
    return absl::InvalidArgumentError(absl::StrCat("Inference-Header-Content-Length is ",
                                                   *json_length, ", but the body has ", body.size(),
                                                   " bytes"));
  }
  const std::string_view text = body.substr(0, json_length.value_or(body.size()));
  std::string_view binary = body.substr(text.size());
  LARDER_ASSIGN_OR_RETURN(const JsonDocument document, ParseJson(text, "data"));
  const Json& root = document.root;

  InferRequest request;
  LARDER_ASSIGN_OR_RETURN(const Json* const inputs, Member(root, "inputs", Kind::kArray));
  request.inputs.reserve(inputs->children.size());
  const TensorSpec unknown;
  for (const Json& input : inputs->children) {
    LARDER_ASSIGN_OR_RETURN(const Json* const name, Member(input, "name", Kind::kString));
    // Only JSON data is read by its spec.
    const auto spec = input.Find("data") == nullptr
                          ? specs.end()
                          : std::ranges::find(specs, name->text, &TensorSpec::name);
    absl::StatusOr<Tensor> tensor =
        DecodeInput(input, binary, max_decoded_bytes, spec == specs.end() ? unknown : *spec);
    if (!tensor.ok()) return InInput(tensor.status(), name->text);
    max_decoded_bytes -= static_cast<int64_t>(tensor->byte_size());
    request.inputs.push_back({std::string(name->text), *std::move(tensor)});
  }
  if (!binary.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(binary.size(), " bytes after the JSON belong to no input"));
  }
  LARDER_ASSIGN_OR_RETURN(const Json* const outputs,
                          Member(root, "outputs", Kind::kArray, Presence::kOptional));
  for (const Json& output : outputs->children) {
    LARDER_ASSIGN_OR_RETURN(const Json* const name, Member(output, "name", Kind::kString));
    LARDER_ASSIGN_OR_RETURN(Parameters parameters, ParametersOf(output));
    request.outputs.push_back({std::string(name->text), std::move(parameters)});
  }
  LARDER_ASSIGN_OR_RETURN(const Json* const id,
                          Member(root, "id", Kind::kString, Presence::kOptional));
  request.id = id->text;
  LARDER_ASSIGN_OR_RETURN(request.parameters, ParametersOf(root));
  return request;
}

absl::StatusOr<HttpBody> EncodeHttpInfer(const InferResponse& response) {
  std::string json = absl::StrCat(R"({"model_name":)", JsonString(response.model_name),
                                  R"(,"model_version":)", JsonString(response.model_version), ",");
  if (!response.id.empty()) absl::StrAppend(&json, R"("id":)", JsonString(response.id), ",");
  AppendParameters(response.parameters, json);
  return EndWithTensors(std::move(json), "outputs", response.outputs);
}

absl::StatusOr<HttpBody> EncodeHttpInfer(absl::Span<const NamedTensor> inputs,
                                         const Parameters& parameters) {
  std::string json = "{";
  AppendParameters(parameters, json);
  return EndWithTensors(std::move(json), "inputs", inputs);
}

absl::StatusOr<Parameters> DecodeHttpParameters(std::string_view body) {
  LARDER_ASSIGN_OR_RETURN(const JsonDocument document, ParseOrEmpty(body));
  const Json& root = document.root;
  return ParametersOf(root);
}

absl::StatusOr<bool> DecodeHttpIndexRequest(std::string_view body) {
  LARDER_ASSIGN_OR_RETURN(const JsonDocument document, ParseOrEmpty(body));
  const Json& root = document.root;
  LARDER_ASSIGN_OR_RETURN(const Json* const ready,
                          Member(root, "ready", Kind::kBool, Presence::kOptional));
  return ready->text == "true";
}

std::string ToJson(const ServerMetadata& server) {
  const auto quote = [](std::string* out, const std::string& text) { *out += JsonString(text); };
  return absl::StrCat(R"({"name":)", JsonString(server.name), R"(,"version":)",
                      JsonString(server.version), R"(,"extensions":[)",
                      absl::StrJoin(server.extensions, ",", quote), "]}");
}

std::string ToJson(const ModelMetadata& model) {
  std::string lower;
  for (const std::string& version : model.lower_versions) lower += JsonString(version) + ",";
  return absl::StrCat(R"({"name":)", JsonString(model.name), R"(,"versions":[)", lower,
                      JsonString(model.version), R"(],"platform":)", JsonString(model.platform),
                      R"(,"inputs":)", SpecsJson(model.inputs), R"(,"outputs":)",
                      SpecsJson(model.outputs), "}");
}

std::string ToJson(absl::Span<const IndexEntry> index) {
  const auto format = [](std::string* out, const IndexEntry& entry) {
    absl::StrAppend(out, R"({"name":)", JsonString(entry.name), R"(,"version":)",
                    JsonString(entry.version), R"(,"state":)", JsonString(entry.state),
                    R"(,"reason":)", JsonString(entry.reason), "}");
  };
  return absl::StrCat("[", absl::StrJoin(index, ",", format), "]");
}

std::string VerdictJson(std::string_view question, bool yes, std::string_view model) {
  return absl::StrCat("{", model.empty() ? "" : absl::StrCat(R"("name":)", JsonString(model), ","),
                      JsonString(question), yes ? ":true}" : ":false}");
}

std::string ErrorJson(std::string_view message) {
  return absl::StrCat(R"({"error":)", JsonString(message), "}");
}

}  // namespace larder::serve
