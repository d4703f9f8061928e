// The CPU kernel for a DenseSpec whose precision is bfloat16 or int8.

#ifndef LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_LOW_PRECISION_DENSE_H_
#define LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_LOW_PRECISION_DENSE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"
#include "device/tensor.h"

namespace larder {

// Whether this processor computes large layers faster in `precision` than in float32. The kernel
// works on every processor.
bool CpuGainsFrom(Precision precision);

// A layer that the precision's kernels cannot take gets the float32 kernel. `constants` must pass
// CheckKernelConstants. ResourceExhausted if there is no memory for their packed copy.
absl::StatusOr<std::unique_ptr<Kernel>> MakeLowPrecisionDenseKernel(
    const DenseSpec& spec, absl::Span<const TensorView> constants, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_LOW_PRECISION_DENSE_H_
