// Resolves negative indices, which count from the end of an axis, as they do in ONNX and NumPy.

#ifndef LARDER_BASE_NUMBERS_INDICES_H_
#define LARDER_BASE_NUMBERS_INDICES_H_

#include <cstdint>

namespace larder {

// If `index` lies in [-size, size), moves it into [0, size) and returns true. Otherwise leaves it
// unchanged and returns false.
constexpr bool WrapIndex(int64_t& index, int64_t size) {
  if (size <= 0 || index < -size || index >= size) return false;
  if (index < 0) index += size;
  return true;
}

}  // namespace larder

#endif  // LARDER_BASE_NUMBERS_INDICES_H_
