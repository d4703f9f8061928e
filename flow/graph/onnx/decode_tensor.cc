#include "flow/graph/onnx/decode_tensor.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::graph {
namespace {

static_assert(std::endian::native == std::endian::little);

absl::StatusOr<DType> DecodeElementType(int number) {
  const std::optional<DType> type = DTypeFromNumber(number);
  if (type.has_value()) return *type;
  const std::string name = onnx::TensorProto::DataType_IsValid(number)
                               ? onnx::TensorProto::DataType_Name(number)
                               : absl::StrCat(number);
  return absl::UnimplementedError(absl::StrCat("element type ", name, " is not supported"));
}

// ONNX keeps narrow elements in the low bytes of wider fields.
template <typename T>
std::string LowBytesOf(const google::protobuf::RepeatedField<T>& values, size_t size) {
  std::string bytes;
  bytes.reserve(values.size() * size);
  for (const T& value : values) bytes.append(reinterpret_cast<const char*>(&value), size);
  return bytes;
}

std::string InlineBytesOf(const onnx::TensorProto& tensor, DType type) {
  if (tensor.has_raw_data()) return tensor.raw_data();
  switch (type) {
    case DType::kFloat32:
      return LowBytesOf(tensor.float_data(), SizeOf(type));
    case DType::kFloat64:
      return LowBytesOf(tensor.double_data(), SizeOf(type));
    case DType::kInt64:
      return LowBytesOf(tensor.int64_data(), SizeOf(type));
    case DType::kUint32:
    case DType::kUint64:
      return LowBytesOf(tensor.uint64_data(), SizeOf(type));
    default:
      return LowBytesOf(tensor.int32_data(), SizeOf(type));
  }
}

absl::Status WrongLength(const Weight& weight, size_t length) {
  return absl::DataLossError(absl::StrCat("it has ", length, " bytes, but ", NameOf(weight.type),
                                          ShapeToString(weight.shape), " takes ", weight.size));
}

// Fills in all but the type and shape. Without a stated length, the data is `usual_length` long, or
// else runs to the end of its file.
absl::Status LocateExternalData(const onnx::TensorProto& tensor, DataFiles& files,
                                std::optional<int64_t> usual_length, Weight& weight) {
  std::string location;
  std::string checksum;
  std::optional<int64_t> length = usual_length;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "checksum") checksum = entry.value();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    int64_t& number = entry.key() == "offset" ? weight.offset : length.emplace();
    if (!absl::SimpleAtoi(entry.value(), &number) || number < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("its external data has the ", entry.key(), " '", entry.value(), "'"));
    }
  }
  if (usual_length.has_value() && length != usual_length) return WrongLength(weight, *length);
  LARDER_ASSIGN_OR_RETURN(weight.file, files.Open(location));
  const int64_t available = weight.file->size() - weight.offset;
  weight.size = length.value_or(std::max<int64_t>(available, 0));
  if (std::cmp_greater(weight.size, available)) {
    return absl::DataLossError(absl::StrCat(
        "external data: ", weight.file->path(), " is too short: it has ", weight.file->size(),
        " bytes, and ", weight.size, " are needed at offset ", weight.offset));
  }
  return checksum.empty() ? absl::OkStatus() : files.CheckChecksum(weight, checksum);
}

}  // namespace

absl::StatusOr<Weight> DecodeWeight(const onnx::TensorProto& tensor, DataFiles& files) {
  Weight weight{.shape = Shape(tensor.dims().begin(), tensor.dims().end())};
  LARDER_ASSIGN_OR_RETURN(weight.type, DecodeElementType(tensor.data_type()));
  LARDER_ASSIGN_OR_RETURN(weight.size, ByteSizeOf(weight.type, weight.shape));
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    LARDER_RETURN_IF_ERROR(LocateExternalData(tensor, files, weight.size, weight));
    return weight;
  }
  weight.bytes = std::make_shared<const std::string>(InlineBytesOf(tensor, weight.type));
  if (weight.bytes->size() != weight.size) return WrongLength(weight, weight.bytes->size());
  return weight;
}

absl::StatusOr<OtherWeight> DecodeOtherWeight(const onnx::TensorProto& tensor, DataFiles& files) {
  OtherWeight weight{.element_type = tensor.data_type(),
                     .shape = Shape(tensor.dims().begin(), tensor.dims().end())};
  LARDER_ASSIGN_OR_RETURN(const size_t elements, ByteSizeOf(DType::kUint8, weight.shape));
  onnx::TensorProto rest = tensor;
  if (weight.has_nibbles()) {
    static_assert(OtherWeight::kUint4 == onnx::TensorProto::UINT4);
    static_assert(OtherWeight::kInt4 == onnx::TensorProto::INT4);
    onnx::TensorProto pairs = tensor;
    pairs.set_data_type(onnx::TensorProto::UINT8);
    pairs.clear_dims();
    pairs.add_dims(static_cast<int64_t>((elements + 1) / 2));
    LARDER_ASSIGN_OR_RETURN(weight.bytes, DecodeWeight(pairs, files));
    ClearData(rest);
  } else if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    Weight bytes{.type = DType::kUint8};
    LARDER_RETURN_IF_ERROR(LocateExternalData(tensor, files, std::nullopt, bytes));
    bytes.shape = {static_cast<int64_t>(bytes.size)};
    weight.bytes = std::move(bytes);
    ClearData(rest);
  }
  weight.proto = rest.SerializeAsString();
  return weight;
}

void ClearData(onnx::TensorProto& tensor) {
  tensor.clear_raw_data();
  tensor.clear_float_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  tensor.clear_external_data();
  tensor.clear_data_location();
}

absl::StatusOr<onnx::TensorProto> TensorFromAttribute(const onnx::AttributeProto& attribute) {
  onnx::TensorProto tensor;
  switch (attribute.type()) {
    case onnx::AttributeProto::INT:
      tensor.set_data_type(onnx::TensorProto::INT64);
      tensor.add_int64_data(attribute.i());
      return tensor;
    case onnx::AttributeProto::INTS:
      tensor.set_data_type(onnx::TensorProto::INT64);
      tensor.add_dims(attribute.ints_size());
      *tensor.mutable_int64_data() = attribute.ints();
      return tensor;
    case onnx::AttributeProto::FLOAT:
      tensor.set_data_type(onnx::TensorProto::FLOAT);
      tensor.add_float_data(attribute.f());
      return tensor;
    case onnx::AttributeProto::FLOATS:
      tensor.set_data_type(onnx::TensorProto::FLOAT);
      tensor.add_dims(attribute.floats_size());
      *tensor.mutable_float_data() = attribute.floats();
      return tensor;
    case onnx::AttributeProto::STRING:
      tensor.set_data_type(onnx::TensorProto::STRING);
      tensor.add_string_data(attribute.s());
      return tensor;
    case onnx::AttributeProto::STRINGS:
      tensor.set_data_type(onnx::TensorProto::STRING);
      tensor.add_dims(attribute.strings_size());
      *tensor.mutable_string_data() = attribute.strings();
      return tensor;
    default:
      return absl::UnimplementedError("the constant is not a dense tensor");
  }
}

absl::StatusOr<TensorSpec> DecodePort(const onnx::ValueInfoProto& port) {
  if (!port.type().has_tensor_type()) return absl::UnimplementedError("it is not a tensor");
  const onnx::TypeProto::Tensor& tensor = port.type().tensor_type();
  if (tensor.shape().dim_size() > kMaxRank) {
    return absl::UnimplementedError(absl::StrCat("it has more than ", kMaxRank, " axes"));
  }
  TensorSpec spec{.name = port.name(), .any_rank = !tensor.has_shape()};
  LARDER_ASSIGN_OR_RETURN(spec.type, DecodeElementType(tensor.elem_type()));
  for (const onnx::TensorShapeProto::Dimension& dim : tensor.shape().dim()) {
    // Some converters write -1, "?" or "None" for any size at all.
    const std::string& name = dim.dim_param();
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      spec.axes.push_back({.size = dim.dim_value()});
    } else if (name.empty() || name == "?" || name == "-1" || name == "None") {
      spec.axes.push_back({.name = absl::StrCat(port.name(), "[", spec.axes.size(), "]")});
    } else {
      spec.axes.push_back({.name = name});
    }
  }
  return spec;
}

}  // namespace larder::graph
