// The loops that the steps of a map run over contiguous elements.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_LOOPS_H_
#define LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_LOOPS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "device/dtype.h"
#include "device/kernel_spec.h"

namespace larder {

// Computes `count` results, which overlap no operand. Operands that the step lacks are ignored.
using MapLoop = absl::Status (*)(int64_t count, void* results, const void* first,
                                 const void* second, const void* third);

// Highway's loop for `op` on float32 operands, or null if there is none.
MapLoop FindFloatLoop(MapOp op);

MapLoop FindCastLoop(DType from, DType to);

// For a well-formed step, other than a cast, whose last operand has `type`.
MapLoop FindScalarLoop(MapOp op, DType type);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_LOOPS_H_
