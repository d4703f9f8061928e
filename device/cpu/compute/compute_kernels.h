// Every primitive, on the host.

#ifndef LARDER_DEVICE_CPU_COMPUTE_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_CPU_COMPUTE_COMPUTE_KERNELS_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"

namespace larder {

// For the streams of a CPU context. Launches trust their operands. `pool` must outlive the result
// and its kernels, which may also be launched from inside the pool's tasks.
std::unique_ptr<ComputeKernels> MakeCpuComputeKernels(ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_COMPUTE_KERNELS_H_
