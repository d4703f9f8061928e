// Checks a whole array of float32 values for infinities and NaNs.

#ifndef LARDER_BASE_NUMBERS_FLOATS_H_
#define LARDER_BASE_NUMBERS_FLOATS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace larder {

// `floats` may be unaligned. The loop needs no branch: adding one to the exponent carries into the
// sign bit only for the all-ones exponent of an infinity or a NaN.
inline bool AllFinite(const void* floats, size_t byte_size) {
  uint32_t carries = 0;
  for (size_t i = 0; i < byte_size / sizeof(float); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, static_cast<const char*>(floats) + i * sizeof(float), sizeof(float));
    carries |= (bits & 0x7f800000U) + 0x00800000U;
  }
  return carries >> 31 == 0;
}

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_FLOATS_H_
