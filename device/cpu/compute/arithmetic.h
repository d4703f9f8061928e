// Scalar arithmetic for the CPU kernels, with the overflow and NaN rules of kernel_spec.h, and
// helpers that dispatch from a run-time DType to a template.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ARITHMETIC_H_
#define LARDER_DEVICE_CPU_COMPUTE_ARITHMETIC_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "device/dtype.h"

namespace larder {

// How kernels hold a bool. Reading a byte other than 0 or 1 as a C++ bool would be undefined.
using BoolByte = uint8_t;

// The type in which arithmetic on T wraps instead of overflowing.
template <typename T>
using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

template <typename T>
T Add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <typename T>
T Subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <typename T>
T Multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <typename T>
bool IsNan(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(x);
  return false;
}

template <typename T>
T Larger(T a, T b) {
  return b > a || IsNan(b) ? b : a;
}

template <typename T>
T Smaller(T a, T b) {
  return b < a || IsNan(b) ? b : a;
}

inline absl::Status IndexOutOfRange(int64_t index, int64_t size) {
  return absl::OutOfRangeError(
      absl::StrCat("index ", index, " is out of range for an axis of size ", size));
}

// Calls `visit` with a zero of the C++ type that holds the compute type `type`.
template <typename Visit>
auto VisitComputeType(DType type, const Visit& visit) {
  switch (type) {
    case DType::kFloat32:
      return visit(float{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    default:
      return visit(BoolByte{});
  }
}

// Calls `visit` with an unsigned zero of `size` bytes, for code that only moves elements.
template <typename Visit>
auto VisitBits(size_t size, const Visit& visit) {
  switch (size) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ARITHMETIC_H_
