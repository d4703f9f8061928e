// The CPU kernel for MapSpec, which evaluates a fused elementwise expression or makes a strided
// copy.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_H_
#define LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const MapSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ELEMENTWISE_MAP_H_
