// The inner loops of the CPU's map kernel. Each loop applies one elementwise operation to
// contiguous arrays.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_LOOPS_H_
#define LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_LOOPS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "device/dtype.h"
#include "device/kernel_spec.h"

namespace larder {

// Computes `count` results, which must not overlap an operand. An operation with fewer than three
// operands ignores the other pointers.
using MapLoop = absl::Status (*)(int64_t count, void* results, const void* first,
                                 const void* second, const void* third);

// Highway's loop for a well-formed step whose last operand has `type`, or null if there is none.
MapLoop FindVectorLoop(const MapStep& step, DType type);

// The loop that takes float32 (x, threshold, other) to `x < threshold ? other : x`, or with
// `keeps_above` to `threshold < x ? x : other`.
MapLoop FindThresholdLoop(bool keeps_above);

MapLoop FindCastLoop(DType from, DType to);

// The plain C++ loop for a well-formed step, other than a cast, whose last operand has `type`.
MapLoop FindScalarLoop(MapOp op, DType type);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_LOOPS_H_
