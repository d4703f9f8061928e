#include "flow/serve/protocol/grpc_codec.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/number.h"
#include "flow/io/formats/text.h"
#include "flow/serve/protocol/inference.pb.h"
#include "flow/serve/protocol/memory_estimates.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/wire_format_lite.h"

namespace larder::serve {
namespace {

using google::protobuf::RepeatedField;
using google::protobuf::RepeatedPtrField;

// Counts a request's fields and strings before the request is parsed, because an empty entry takes
// two bytes on the wire but dozens in memory. The field numbers are ModelInferRequest's. Malformed
// bytes are left for the parser to report.
struct EntryCounter {
  enum class MessageKind : uint8_t { kRequest, kInput, kOutput, kContents };
  using Wire = google::protobuf::internal::WireFormatLite;

  void Count(std::string_view bytes, MessageKind message) {
    google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                 static_cast<int>(bytes.size()));
    while (const uint32_t tag = input.ReadTag()) {
      ++(message != MessageKind::kContents ? entries : numbers);
      if (Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
        if (!Wire::SkipField(&input, tag)) return;
        continue;
      }
      int size = 0;
      if (!input.ReadVarintSizeAsInt(&size)) return;
      // The parser reads as far as it can into a field that overruns its message.
      const std::string_view value = bytes.substr(input.CurrentPosition(), size);
      const int field = Wire::GetTagFieldNumber(tag);
      if (message == MessageKind::kRequest && field == 5) Count(value, MessageKind::kInput);
      if (message == MessageKind::kRequest && field == 6) Count(value, MessageKind::kOutput);
      if (message == MessageKind::kInput && field == 2 && value == "BYTES") has_strings = true;
      if (message == MessageKind::kInput && field == 3) entries += std::ssize(value);
      if (message == MessageKind::kInput && field == 5) Count(value, MessageKind::kContents);
      if (message == MessageKind::kContents && field == 8) ++strings;
      if (message == MessageKind::kContents && field <= 5)
        numbers += std::ranges::count_if(value, [](uint8_t byte) { return byte < 0x80; });
      if (!input.Skip(size)) return;
    }
  }

  int64_t entries = 0;
  int64_t strings = 0;
  // Integers in typed contents, which take as little as one byte each on the wire.
  int64_t numbers = 0;
  bool has_strings = false;
};

absl::Status TooManyEntries() {
  return absl::InvalidArgumentError(
      absl::StrCat("the request has a list of over ", kMaxListLength, " entries"));
}

absl::Status Parse(std::string_view bytes, google::protobuf::MessageLite& message,
                   int64_t max_decoded_bytes = 0) {
  EntryCounter counter;
  counter.Count(bytes, EntryCounter::MessageKind::kRequest);
  // Room for full lists of inputs and outputs, with all of their fields.
  if (counter.entries > 20 * kMaxListLength) return TooManyEntries();
  if (counter.strings > max_decoded_bytes / int64_t{sizeof(std::string)}) {
    return absl::InvalidArgumentError("the request's strings are over the limit for its inputs");
  }
  return message.ParseFromString(bytes)
             ? absl::OkStatus()
             : absl::InvalidArgumentError("the request is not a well-formed protobuf");
}

// A parameter whose type the server does not use is read as an empty string.
absl::StatusOr<Parameters> ParametersOf(
    const RepeatedPtrField<inference::ParameterEntry>& entries) {
  if (entries.size() > kMaxListLength) return TooManyEntries();
  Parameters parameters;
  for (const inference::ParameterEntry& entry : entries) {
    const inference::ParameterEntry::Value& value = entry.value();
    Parameter& parameter = parameters[entry.key()];
    if (value.has_bool_param()) {
      parameter = value.bool_param();
    } else if (value.has_int64_param()) {
      parameter = value.int64_param();
    } else if (value.has_uint64_param() && std::in_range<int64_t>(value.uint64_param())) {
      parameter = static_cast<int64_t>(value.uint64_param());
    } else {
      parameter = value.string_param();
    }
  }
  return parameters;
}

template <typename T>
absl::StatusOr<Tensor> FromNumbers(const DeclaredTensor& declared, const RepeatedField<T>& values) {
  if (values.size() != declared.count) return declared.WrongCount(absl::StrCat(values.size()));
  const size_t element_size = SizeOf(declared.type);
  if (element_size == sizeof(T)) {
    const char* const bytes = values.empty() ? "" : reinterpret_cast<const char*>(values.data());
    return DecodeRawTensor(declared, {bytes, values.size() * sizeof(T)});
  }
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.type, declared.shape));
  for (int i = 0; i < values.size(); ++i) {
    if (!StoreNumber(values[i], declared.type,
                     static_cast<char*>(tensor.data()) + i * element_size)) {
      return absl::InvalidArgumentError(
          absl::StrCat(DatatypeName(declared.type), " element ", i, " is out of range"));
    }
  }
  return tensor;
}

absl::StatusOr<Tensor> FromContents(const DeclaredTensor& declared,
                                    const inference::InferTensorContents& contents) {
  switch (declared.type) {
    case DType::kBool:
      return FromNumbers(declared, contents.bool_contents());
    case DType::kInt8:
    case DType::kInt16:
    case DType::kInt32:
      return FromNumbers(declared, contents.int_contents());
    case DType::kInt64:
      return FromNumbers(declared, contents.int64_contents());
    case DType::kUint8:
    case DType::kUint16:
    case DType::kUint32:
      return FromNumbers(declared, contents.uint_contents());
    case DType::kUint64:
      return FromNumbers(declared, contents.uint64_contents());
    case DType::kFloat32:
      return FromNumbers(declared, contents.fp32_contents());
    case DType::kFloat64:
      return FromNumbers(declared, contents.fp64_contents());
    case DType::kFloat16:
    case DType::kBfloat16:
      return absl::InvalidArgumentError("16-bit floats must be sent in raw_input_contents");
    case DType::kString:
      break;
  }
  const RepeatedPtrField<std::string>& strings = contents.bytes_contents();
  if (strings.size() != declared.count) return declared.WrongCount(absl::StrCat(strings.size()));
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.type, declared.shape));
  std::copy(strings.begin(), strings.end(), static_cast<std::string*>(tensor.data()));
  return tensor;
}

absl::StatusOr<Tensor> DecodeInput(const inference::ModelInferRequest& request, int index,
                                   int64_t max_decoded_bytes) {
  const inference::InferTensor& input = request.inputs(index);
  LARDER_ASSIGN_OR_RETURN(
      const DeclaredTensor declared,
      DeclaredTensor::Check(input.datatype(), input.shape(), max_decoded_bytes));
  if (request.raw_input_contents().empty()) return FromContents(declared, input.contents());
  if (input.contents().ByteSizeLong() > 0) {
    return absl::InvalidArgumentError("has contents, but the request has raw_input_contents");
  }
  return DecodeRawTensor(declared, request.raw_input_contents(index));
}

inference::InferTensor& AddTensor(std::string_view name, DType type,
                                  RepeatedPtrField<inference::InferTensor>& tensors) {
  inference::InferTensor& tensor = *tensors.Add();
  tensor.set_name(name);
  tensor.set_datatype(DatatypeName(type));
  return tensor;
}

void AddHeads(absl::Span<const NamedTensor> tensors,
              RepeatedPtrField<inference::InferTensor>& heads) {
  for (const NamedTensor& named : tensors) {
    inference::InferTensor& head = AddTensor(named.name, named.tensor.type(), heads);
    for (const int64_t size : named.tensor.shape()) head.add_shape(size);
  }
}

void AddSpecs(absl::Span<const TensorSpec> specs, RepeatedPtrField<inference::InferTensor>& heads) {
  for (const TensorSpec& spec : specs) {
    inference::InferTensor& head = AddTensor(spec.name, spec.type, heads);
    for (const AxisSpec& axis : spec.axes) head.add_shape(axis.size.value_or(-1));
  }
}

// The tag and the length that come before a field's bytes.
std::string FieldPrefix(int field, size_t size) {
  std::string prefix;
  {
    google::protobuf::io::StringOutputStream stream(&prefix);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.WriteTag(
        EntryCounter::Wire::MakeTag(field, EntryCounter::Wire::WIRETYPE_LENGTH_DELIMITED));
    coded.WriteVarint64(size);
  }
  return prefix;
}

// The tensors' bytes are appended to the serialized rest, since putting them in the message would
// take their memory once more.
absl::StatusOr<std::string> SerializeResponse(const InferResponse& response, bool is_in_stream) {
  inference::ModelInferResponse message;
  message.set_model_name(response.model_name);
  message.set_model_version(response.model_version);
  message.set_id(response.id);
  for (const auto& [name, value] : response.parameters) {
    inference::ParameterEntry& entry = *message.add_parameters();
    entry.set_key(name);
    if (const bool* const flag = std::get_if<bool>(&value)) {
      entry.mutable_value()->set_bool_param(*flag);
    } else if (const int64_t* const integer = std::get_if<int64_t>(&value)) {
      entry.mutable_value()->set_int64_param(*integer);
    } else {
      entry.mutable_value()->set_string_param(std::get<std::string>(value));
    }
  }
  AddHeads(response.outputs, *message.mutable_outputs());
  std::vector<std::string> prefixes;
  size_t size = message.ByteSizeLong();
  for (const NamedTensor& output : response.outputs) {
    const size_t raw_size = RawSizeOf(output.tensor);
    prefixes.push_back(
        FieldPrefix(inference::ModelInferResponse::kRawOutputContentsFieldNumber, raw_size));
    size += prefixes.back().size() + raw_size;
  }
  std::string bytes;
  if (is_in_stream)
    bytes = FieldPrefix(inference::ModelStreamInferResponse::kInferResponseFieldNumber, size);
  if (!std::in_range<int>(bytes.size() + size))
    return absl::ResourceExhaustedError("the outputs are over gRPC's limit of 2 GiB");
  bytes.reserve(bytes.size() + size);
  bytes += message.SerializeAsString();
  for (size_t i = 0; i < prefixes.size(); ++i)
    AppendRawTensor(response.outputs[i].tensor, bytes.append(prefixes[i]));
  return bytes;
}

}  // namespace

int64_t BytesToDecodeGrpcInfer(std::string_view bytes, int64_t max_decoded_bytes) {
  EntryCounter counter;
  counter.Count(bytes, EntryCounter::MessageKind::kRequest);
  // A repeated field may have twice the room that it uses.
  const int64_t parsed =
      std::ssize(bytes) + 16 * counter.numbers + 64 * (counter.strings + counter.entries);
  return parsed + std::min(8 * counter.numbers, max_decoded_bytes) +
         BytesToDecodeRaw(std::ssize(bytes), counter.has_strings, max_decoded_bytes);
}

absl::StatusOr<InferRequest> DecodeGrpcInfer(std::string_view bytes, int64_t max_decoded_bytes,
                                             ModelRef& model, std::string* id) {
  // Most requests' small parts fit in here, and need no allocation.
  alignas(std::max_align_t) std::array<char, 16 << 10> first_block;
  google::protobuf::Arena arena(first_block.data(), first_block.size());
  auto& message = *google::protobuf::Arena::Create<inference::ModelInferRequest>(&arena);
  LARDER_RETURN_IF_ERROR(Parse(bytes, message, max_decoded_bytes));
  model = {message.model_name(), message.model_version()};
  if (id != nullptr) *id = message.id();
  if (std::max(message.inputs_size(), message.outputs_size()) > kMaxListLength) {
    return TooManyEntries();
  }
  const int raw_count = message.raw_input_contents_size();
  if (raw_count != 0 && raw_count != message.inputs_size()) {
    return absl::InvalidArgumentError(absl::StrCat("the request has ", message.inputs_size(),
                                                   " inputs, but ", raw_count,
                                                   " raw_input_contents"));
  }
  InferRequest request = {.id = message.id()};
  LARDER_ASSIGN_OR_RETURN(request.parameters, ParametersOf(message.parameters()));
  request.inputs.reserve(message.inputs_size());
  for (int i = 0; i < message.inputs_size(); ++i) {
    absl::StatusOr<Tensor> tensor = DecodeInput(message, i, max_decoded_bytes);
    if (!tensor.ok()) return InInput(tensor.status(), message.inputs(i).name());
    max_decoded_bytes -= static_cast<int64_t>(tensor->byte_size());
    request.inputs.push_back({message.inputs(i).name(), *std::move(tensor)});
  }
  for (const auto& output : message.outputs()) {
    LARDER_ASSIGN_OR_RETURN(Parameters parameters, ParametersOf(output.parameters()));
    request.outputs.push_back({output.name(), std::move(parameters)});
  }
  return request;
}

absl::StatusOr<ModelRef> DecodeGrpcModelRequest(std::string_view bytes) {
  inference::ModelRequest message;
  LARDER_RETURN_IF_ERROR(Parse(bytes, message));
  return ModelRef{message.name(), message.version()};
}

absl::StatusOr<RepositoryRequest> DecodeGrpcRepositoryRequest(std::string_view bytes) {
  inference::RepositoryModelRequest message;
  LARDER_RETURN_IF_ERROR(Parse(bytes, message));
  LARDER_ASSIGN_OR_RETURN(Parameters parameters, ParametersOf(message.parameters()));
  return RepositoryRequest{message.model_name(), std::move(parameters)};
}

absl::StatusOr<bool> DecodeGrpcIndexRequest(std::string_view bytes) {
  inference::RepositoryIndexRequest message;
  LARDER_RETURN_IF_ERROR(Parse(bytes, message));
  return message.ready();
}

absl::StatusOr<std::string> EncodeGrpcInfer(const InferResponse& response) {
  return SerializeResponse(response, /*is_in_stream=*/false);
}

absl::StatusOr<std::string> EncodeGrpcStreamInfer(InferResponse response) {
  // Triton's models may answer a request several times, so its clients look for this mark.
  response.parameters["triton_final_response"] = true;
  return SerializeResponse(response, /*is_in_stream=*/true);
}

std::string EncodeGrpcStreamError(const absl::Status& error, std::string_view id) {
  inference::ModelStreamInferResponse message;
  message.set_error_message(Printable(error.message()));
  message.mutable_infer_response()->set_id(id);
  return message.SerializeAsString();
}

std::string EncodeGrpcInfer(const ModelRef& model, absl::Span<const NamedTensor> inputs) {
  inference::ModelInferRequest message;
  message.set_model_name(model.name);
  message.set_model_version(model.version);
  AddHeads(inputs, *message.mutable_inputs());
  for (const NamedTensor& input : inputs)
    AppendRawTensor(input.tensor, *message.add_raw_input_contents());
  return message.SerializeAsString();
}

absl::StatusOr<std::vector<Tensor>> DecodeGrpcOutputs(std::string_view bytes) {
  inference::ModelInferResponse message;
  if (!message.ParseFromString(bytes) ||
      message.raw_output_contents_size() != message.outputs_size()) {
    return absl::InvalidArgumentError("the response is malformed, or lacks raw contents");
  }
  std::vector<Tensor> outputs;
  for (int i = 0; i < message.outputs_size(); ++i) {
    const inference::InferTensor& head = message.outputs(i);
    LARDER_ASSIGN_OR_RETURN(
        const DeclaredTensor declared,
        DeclaredTensor::Check(head.datatype(), head.shape(), std::numeric_limits<int>::max()));
    LARDER_ASSIGN_OR_RETURN(outputs.emplace_back(),
                            DecodeRawTensor(declared, message.raw_output_contents(i)));
  }
  return outputs;
}

std::string EncodeGrpcVerdict(bool value) {
  inference::Verdict message;
  message.set_value(value);
  return message.SerializeAsString();
}

std::string EncodeGrpcHealth(bool is_serving) {
  inference::HealthCheckResponse message;
  message.set_status(is_serving ? inference::HealthCheckResponse::SERVING
                                : inference::HealthCheckResponse::NOT_SERVING);
  return message.SerializeAsString();
}

std::string ToProto(const ServerMetadata& server) {
  inference::ServerMetadataResponse message;
  message.set_name(server.name);
  message.set_version(server.version);
  for (const std::string& extension : server.extensions) message.add_extensions(extension);
  return message.SerializeAsString();
}

std::string ToProto(const ModelMetadata& model) {
  inference::ModelMetadataResponse message;
  message.set_name(model.name);
  for (const std::string& version : model.lower_versions) message.add_versions(version);
  message.add_versions(model.version);
  message.set_platform(model.platform);
  AddSpecs(model.inputs, *message.mutable_inputs());
  AddSpecs(model.outputs, *message.mutable_outputs());
  return message.SerializeAsString();
}

std::string ToProto(absl::Span<const IndexEntry> index) {
  inference::RepositoryIndexResponse message;
  for (const IndexEntry& entry : index) {
    inference::RepositoryIndexResponse::Entry& model = *message.add_models();
    model.set_name(entry.name);
    model.set_version(entry.version);
    model.set_state(entry.state);
    model.set_reason(entry.reason);
  }
  return message.SerializeAsString();
}

}  // namespace larder::serve
