#include "flow/io/formats/number.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "device/float_conversion.h"

namespace larder {
namespace {

template <typename T>
T Load(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <typename T>
bool StoreInteger(Number value, void* element, T max = std::numeric_limits<T>::max()) {
  if (!(value >= std::numeric_limits<T>::min() && value <= max)) return false;
  const auto stored = static_cast<T>(value);
  std::memcpy(element, &stored, sizeof(T));
  return stored == value;
}

template <typename T>
bool StoreFloat(Number value, void* element) {
  const auto stored = static_cast<T>(value);
  std::memcpy(element, &stored, sizeof(T));
  return std::isinf(static_cast<Number>(stored)) == std::isinf(value);
}

bool StoreBfloat16(Number value, void* element) {
  const Bfloat16 stored(static_cast<float>(value));
  std::memcpy(element, &stored, sizeof(stored));
  return std::isinf(LoadNumber(DType::kBfloat16, element)) == std::isinf(value);
}

// Stores `value` in `element`. Returns an empty string, or the reason why the conversion would
// change the value.
std::string_view Convert(Number value, DType from, DType to, void* element) {
  if (IsFloatingPoint(from) && !IsFloatingPoint(to) && std::isfinite(value) &&
      std::abs(value) >= FirstInexactInteger(from)) {
    return "a float so large may have been rounded; save the array as integers";
  }
  if (!StoreNumber(value, to, element)) {
    return IsFloatingPoint(to) || value == std::trunc(value) ? "that type cannot hold it"
                                                             : "it is not a whole number";
  }
  const bool may_round = from == DType::kFloat64 && to == DType::kFloat32;
  return may_round || std::isnan(value) || LoadNumber(to, element) == value ? ""
                                                                            : "it would be rounded";
}

// Casts the elements if the tensors have these types and no element's magnitude exceeds `limit`.
template <typename From, typename To>
bool CastWithin(From limit, const Tensor& from, const Tensor& to) {
  if (from.type() != DTypeOf<From>() || to.type() != DTypeOf<To>()) return false;
  const absl::Span<const From> values = from.values<From>();
  if (std::ranges::any_of(values, [&](From value) { return value > limit || value < -limit; }))
    return false;
  std::ranges::transform(values, to.values<To>().begin(),
                         [](From value) { return static_cast<To>(value); });
  return true;
}

// A fast path for the commonest conversions. If it returns false, call Convert for each element.
bool CastPlainValues(const Tensor& from, const Tensor& to) {
  constexpr int32_t kMaxInt32 = std::numeric_limits<int32_t>::max();
  constexpr int32_t kMaxWholeFloat = 1 << std::numeric_limits<float>::digits;
  return CastWithin<double, float>(std::numeric_limits<float>::max(), from, to) ||
         CastWithin<int32_t, int64_t>(kMaxInt32, from, to) ||
         CastWithin<int64_t, int32_t>(kMaxInt32, from, to) ||
         CastWithin<int32_t, float>(kMaxWholeFloat, from, to) ||
         CastWithin<int64_t, float>(kMaxWholeFloat, from, to);
}

}  // namespace

Number FirstInexactInteger(DType type) {
  if (type == DType::kFloat64) return 0x1p53;
  if (type == DType::kFloat32) return 0x1p24;
  return type == DType::kFloat16 ? 0x1p11 : 0x1p8;
}

Number LoadNumber(DType type, const void* element) {
  switch (type) {
    case DType::kFloat32:
      return Load<float>(element);
    case DType::kFloat64:
      return Load<double>(element);
    case DType::kFloat16:
      return static_cast<float>(Load<_Float16>(element));
    case DType::kBfloat16:
      return static_cast<float>(Load<Bfloat16>(element));
    case DType::kInt8:
      return Load<int8_t>(element);
    case DType::kInt16:
      return Load<int16_t>(element);
    case DType::kInt32:
      return Load<int32_t>(element);
    case DType::kInt64:
      return Load<int64_t>(element);
    case DType::kUint8:
      return Load<uint8_t>(element);
    case DType::kUint16:
      return Load<uint16_t>(element);
    case DType::kUint32:
      return Load<uint32_t>(element);
    case DType::kUint64:
      return Load<uint64_t>(element);
    case DType::kBool:
      return Load<uint8_t>(element) != 0 ? 1 : 0;
    case DType::kString:
      break;
  }
  return std::numeric_limits<Number>::quiet_NaN();
}

bool StoreNumber(Number value, DType type, void* element) {
  switch (type) {
    case DType::kFloat32:
      return StoreFloat<float>(value, element);
    case DType::kFloat64:
      return StoreFloat<double>(value, element);
    case DType::kFloat16:
      return StoreFloat<_Float16>(value, element);
    case DType::kBfloat16:
      return StoreBfloat16(value, element);
    case DType::kInt8:
      return StoreInteger<int8_t>(value, element);
    case DType::kInt16:
      return StoreInteger<int16_t>(value, element);
    case DType::kInt32:
      return StoreInteger<int32_t>(value, element);
    case DType::kInt64:
      return StoreInteger<int64_t>(value, element);
    case DType::kUint8:
      return StoreInteger<uint8_t>(value, element);
    case DType::kUint16:
      return StoreInteger<uint16_t>(value, element);
    case DType::kUint32:
      return StoreInteger<uint32_t>(value, element);
    case DType::kUint64:
      return StoreInteger<uint64_t>(value, element);
    case DType::kBool:
      return StoreInteger<uint8_t>(value, element, /*max=*/1);
    case DType::kString:
      break;
  }
  return false;
}

int64_t RowHolding(const Tensor& tensor, int64_t element) {
  return tensor.shape().empty() ? 0 : element / (tensor.element_count() / tensor.shape()[0]);
}

absl::StatusOr<Tensor> ConvertWithoutLoss(const Tensor& tensor, DType type, int64_t first_row) {
  return ConvertWithoutLoss(
      tensor, type, [&](int64_t element) { return first_row + RowHolding(tensor, element); });
}

absl::StatusOr<Tensor> ConvertWithoutLoss(const Tensor& tensor, DType type, RowOfElement row_of) {
  if (tensor.type() == type) return tensor;
  if (tensor.type() == DType::kString || type == DType::kString) {
    return absl::InvalidArgumentError(
        absl::StrFormat("holds %s, but %s is needed; save it as %s", NameOf(tensor.type()),
                        NameOf(type), type == DType::kString ? "strings" : "numbers"));
  }
  LARDER_ASSIGN_OR_RETURN(Tensor converted, Tensor::Allocate(type, tensor.shape()));
  if (CastPlainValues(tensor, converted)) return converted;
  const auto* from = static_cast<const std::byte*>(tensor.data());
  auto* to = static_cast<std::byte*>(converted.data());
  const size_t from_size = SizeOf(tensor.type());
  const size_t to_size = SizeOf(type);
  const int64_t count = tensor.element_count();
  for (int64_t i = 0; i < count; ++i) {
    const Number value = LoadNumber(tensor.type(), from + i * from_size);
    const std::string_view loss = Convert(value, tensor.type(), type, to + i * to_size);
    if (loss.empty()) continue;
    const int digits = from_size < 8 ? 10 : IsFloatingPoint(tensor.type()) ? 16 : 20;
    return absl::InvalidArgumentError(
        absl::StrFormat("row %d: the %s value %.*g cannot be read as %s: %s", row_of(i),
                        NameOf(tensor.type()), digits, value, NameOf(type), loss));
  }
  return converted;
}

}  // namespace larder
