// Applies one optimizer step to one table row in host memory.

#ifndef LARDER_DEVICE_UPDATE_ROW_H_
#define LARDER_DEVICE_UPDATE_ROW_H_

#include <cstdint>

#include "device/row_kernels.h"

namespace larder {

// Row-wise Adagrad adds the square of element i to running sum i % kRowWiseSums, and then adds
// those sums in order. Every device does the same, and so gives the same bits.
inline constexpr int kRowWiseSums = 8;

// How many float32 values of optimizer state the rule keeps for a row of this width.
constexpr int64_t StateWidth(UpdateRule::Kind kind, int64_t width) {
  using enum UpdateRule::Kind;
  return kind == kSgd ? 0 : kind == kRowWiseAdagrad ? 1 : kind == kAdagrad ? width : 2 * width;
}

// `record` is the row's values followed by its optimizer state, as in UpdateTask. Gives the same
// bits on every CPU.
void UpdateRow(const UpdateRule& rule, int64_t width, const float* gradient, float* record);

}  // namespace larder

#endif  // LARDER_DEVICE_UPDATE_ROW_H_
