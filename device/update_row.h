// Applies one optimizer step (SGD, Adagrad or Adam) to one table row in host memory.

#ifndef LARDER_DEVICE_UPDATE_ROW_H_
#define LARDER_DEVICE_UPDATE_ROW_H_

#include <cstdint>

#include "device/row_kernels.h"

namespace larder {

// How many float32 values of optimizer state the rule keeps for each element of a row.
constexpr int StateCount(UpdateRule::Kind kind) {
  return kind == UpdateRule::Kind::kSgd ? 0 : kind == UpdateRule::Kind::kAdagrad ? 1 : 2;
}

// `record` is the row's values followed by its optimizer state, as in UpdateTask. Gives the same
// bits on every CPU.
void UpdateRow(const UpdateRule& rule, int64_t width, const float* gradient, float* record);

}  // namespace larder

#endif  // LARDER_DEVICE_UPDATE_ROW_H_
