// The integer arithmetic of size formulas, shared so that the compiler and the executor compute the
// same values. Every function is defined for all operands, even on overflow.

#ifndef LARDER_FLOW_PROGRAM_SIZE_MATH_H_
#define LARDER_FLOW_PROGRAM_SIZE_MATH_H_

#include <cstdint>

namespace larder::program {

// The greatest length of an input's axis. The compiler relies on this bound to see that
// `x[1:INT64_MAX]` runs to the end.
inline constexpr int64_t kLongestAxis = int64_t{1} << 48;

constexpr int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

constexpr int64_t WrappingMultiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

// Division by zero gives zero, which is what an empty batch needs.
constexpr int64_t FloorDivide(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return WrappingMultiply(a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_SIZE_MATH_H_
