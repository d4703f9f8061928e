// Checks on floats in bulk.

#ifndef LARDER_BASE_FLOATS_H_
#define LARDER_BASE_FLOATS_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace larder {

// At any alignment. Without a branch: only a full exponent carries into the sign.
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

#endif  // LARDER_BASE_FLOATS_H_
