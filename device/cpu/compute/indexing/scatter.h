// The CPU kernel for ScatterSpec, which copies a tensor and then updates the elements at given
// indices.

#ifndef LARDER_DEVICE_CPU_COMPUTE_INDEXING_SCATTER_H_
#define LARDER_DEVICE_CPU_COMPUTE_INDEXING_SCATTER_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const ScatterSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_INDEXING_SCATTER_H_
