// The CPU kernel for CumSumSpec, which computes cumulative sums along one axis.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_CUMSUM_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_CUMSUM_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const CumSumSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_CUMSUM_H_
