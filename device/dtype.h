// DType names the type of a tensor's elements. The functions here are stateless and thread-safe,
// and the names that they return are static strings.

#ifndef LARDER_DEVICE_DTYPE_H_
#define LARDER_DEVICE_DTYPE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace larder {

// Numbered as in ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kBfloat16 = 16,
};

// The type with this ONNX number. Empty if Larder has no such type.
std::optional<DType> DTypeFromNumber(int64_t number);

// Bytes per element. A string element is a std::string; a bool is one byte, 0 or 1.
size_t SizeOf(DType type);

// As NumPy spells it: "float32", "int64", "bool".
std::string_view NameOf(DType type);

bool IsFloatingPoint(DType type);

// Whether kernels do arithmetic in `type`: float32, float64, int32, int64 and bool. Other types can
// be copied, gathered and cast.
bool IsComputeType(DType type);

// The DType of the C++ type `T`. Defined for every type but the 16-bit floats, which C++20 lacks.
template <typename T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, float>)
    return DType::kFloat32;
  else if constexpr (std::is_same_v<T, double>)
    return DType::kFloat64;
  else if constexpr (std::is_same_v<T, int8_t>)
    return DType::kInt8;
  else if constexpr (std::is_same_v<T, int16_t>)
    return DType::kInt16;
  else if constexpr (std::is_same_v<T, int32_t>)
    return DType::kInt32;
  else if constexpr (std::is_same_v<T, int64_t>)
    return DType::kInt64;
  else if constexpr (std::is_same_v<T, uint8_t>)
    return DType::kUint8;
  else if constexpr (std::is_same_v<T, uint16_t>)
    return DType::kUint16;
  else if constexpr (std::is_same_v<T, uint32_t>)
    return DType::kUint32;
  else if constexpr (std::is_same_v<T, uint64_t>)
    return DType::kUint64;
  else if constexpr (std::is_same_v<T, std::string>)
    return DType::kString;
  else {
    static_assert(std::is_same_v<T, bool>);
    return DType::kBool;
  }
}

}  // namespace larder

#endif  // LARDER_DEVICE_DTYPE_H_
