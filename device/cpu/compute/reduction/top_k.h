// The CPU kernel for TopKSpec, which finds the positions of the k largest or smallest elements
// along one axis.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_TOP_K_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_TOP_K_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const TopKSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_TOP_K_H_
