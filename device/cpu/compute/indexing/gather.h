// The CPU kernel for GatherSpec, which selects elements along one axis by index.

#ifndef LARDER_DEVICE_CPU_COMPUTE_INDEXING_GATHER_H_
#define LARDER_DEVICE_CPU_COMPUTE_INDEXING_GATHER_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const GatherSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_INDEXING_GATHER_H_
