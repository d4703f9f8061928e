// Conversions between float64, float32, float16 and bfloat16 in host memory. They round to the
// nearest value, and halfway cases to even. A float64 is rounded to float32 on its way to bfloat16.

#ifndef LARDER_DEVICE_FLOAT_CONVERSION_H_
#define LARDER_DEVICE_FLOAT_CONVERSION_H_

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "device/dtype.h"

namespace larder {

// The upper half of a float32. It converts as the compiler's own _Float16 does, by static_cast.
class Bfloat16 {
 public:
  Bfloat16() = default;

  explicit Bfloat16(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    // Rounding could carry a NaN into an infinity, so a NaN gets its quiet bit instead.
    const uint32_t rounded = std::isnan(value) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1);
    bits_ = static_cast<uint16_t>(rounded >> 16);
  }

  explicit operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  uint16_t bits_ = 0;
};

// Converts `count` elements. Both types are floating-point types. The arrays may be unaligned, but
// may not overlap.
void ConvertFloats(DType from_type, const void* from, DType to_type, void* to, size_t count);

}  // namespace larder

#endif  // LARDER_DEVICE_FLOAT_CONVERSION_H_
