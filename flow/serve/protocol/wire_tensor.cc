#include "flow/serve/protocol/wire_tensor.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/numbers/sizes.h"
#include "base/status.h"
#include "flow/io/formats/text.h"

namespace larder::serve {
namespace {

static_assert(std::endian::native == std::endian::little);

using StringLength = uint32_t;

struct Datatype {
  std::string_view name;
  DType type;
};

constexpr std::array<Datatype, 14> kDatatypes = {{
    {"FP32", DType::kFloat32},
    {"INT64", DType::kInt64},
    {"INT32", DType::kInt32},
    {"INT16", DType::kInt16},
    {"INT8", DType::kInt8},
    {"UINT64", DType::kUint64},
    {"UINT32", DType::kUint32},
    {"UINT16", DType::kUint16},
    {"UINT8", DType::kUint8},
    {"FP64", DType::kFloat64},
    {"FP16", DType::kFloat16},
    {"BF16", DType::kBfloat16},
    {"BOOL", DType::kBool},
    {"BYTES", DType::kString},
}};

absl::StatusOr<Tensor> DecodeStrings(const DeclaredTensor& declared, std::string_view bytes) {
  if (bytes.size() / sizeof(StringLength) < static_cast<size_t>(declared.count)) {
    return declared.WrongCount("fewer");
  }
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(DType::kString, declared.shape));
  for (int64_t i = 0; i < declared.count; ++i) {
    StringLength length = 0;
    if (bytes.size() < sizeof(length)) return declared.WrongCount(absl::StrCat(i));
    std::memcpy(&length, bytes.data(), sizeof(length));
    bytes.remove_prefix(sizeof(length));
    if (length > bytes.size()) {
      return absl::InvalidArgumentError(absl::StrCat("string ", i, " claims ", length,
                                                     " bytes, but ", bytes.size(), " are left"));
    }
    static_cast<std::string*>(tensor.data())[i] = bytes.substr(0, length);
    bytes.remove_prefix(length);
  }
  if (!bytes.empty()) return declared.WrongCount("more");
  return tensor;
}

}  // namespace

std::string_view DatatypeName(DType type) {
  return std::ranges::find(kDatatypes, type, &Datatype::type)->name;
}

absl::StatusOr<DeclaredTensor> DeclaredTensor::Check(std::string_view datatype,
                                                     absl::Span<const int64_t> shape,
                                                     int64_t max_bytes) {
  const auto* const found = std::ranges::find(kDatatypes, datatype, &Datatype::name);
  if (found == kDatatypes.end()) {
    return absl::InvalidArgumentError(absl::StrCat("there is no datatype ", Quoted(datatype)));
  }
  if (shape.size() > kMaxRank) {
    return absl::InvalidArgumentError(absl::StrCat("the shape has over ", kMaxRank, " axes"));
  }
  auto bytes = static_cast<int64_t>(SizeOf(found->type));
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("the shape ", ShapeToString(shape), " has a negative size"));
    }
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes) || bytes > max_bytes) {
      return absl::InvalidArgumentError(
          absl::StrCat("the shape ", ShapeToString(shape), " is over the limit of ",
                       FormatByteSize(max_bytes), " that is left for the inputs"));
    }
    count *= size;
  }
  return DeclaredTensor{found->type, Shape(shape.begin(), shape.end()), count};
}

absl::Status DeclaredTensor::WrongCount(std::string_view given) const {
  return absl::InvalidArgumentError(absl::StrCat("the shape ", ShapeToString(shape), " holds ",
                                                 count, " elements, but the data has ", given));
}

absl::StatusOr<Tensor> DecodeRawTensor(const DeclaredTensor& declared, std::string_view bytes) {
  if (declared.type == DType::kString) return DecodeStrings(declared, bytes);
  const size_t needed = declared.count * SizeOf(declared.type);
  if (bytes.size() != needed) {
    return absl::InvalidArgumentError(absl::StrCat(DatatypeName(declared.type),
                                                   ShapeToString(declared.shape), " takes ", needed,
                                                   " bytes, but the data has ", bytes.size()));
  }
  if (declared.type == DType::kBool &&
      std::ranges::any_of(bytes, [](char byte) { return byte != 0 && byte != 1; })) {
    return absl::InvalidArgumentError("a BOOL is neither 0 nor 1");
  }
  LARDER_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(declared.type, declared.shape));
  std::ranges::copy(bytes, static_cast<char*>(tensor.data()));
  return tensor;
}

size_t RawSizeOf(const Tensor& tensor) {
  if (tensor.type() != DType::kString) return tensor.byte_size();
  size_t size = 0;
  for (const std::string& text : tensor.values<std::string>())
    size += sizeof(StringLength) + text.size();
  return size;
}

void AppendRawTensor(const Tensor& tensor, std::string& out) {
  if (tensor.type() != DType::kString) {
    out += tensor.bytes();
    return;
  }
  for (const std::string& text :
       absl::MakeSpan(static_cast<const std::string*>(tensor.data()), tensor.element_count())) {
    const auto length = static_cast<StringLength>(text.size());
    out.append(reinterpret_cast<const char*>(&length), sizeof(length));
    out += text;
  }
}

absl::Status InInput(const absl::Status& status, std::string_view name) {
  return Annotate(status, absl::StrCat("input ", Quoted(name)));
}

}  // namespace larder::serve
