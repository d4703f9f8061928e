// The CPU's implementation of ComputeKernels, which supports every primitive of kernel_spec.h.

#ifndef LARDER_DEVICE_CPU_COMPUTE_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_CPU_COMPUTE_COMPUTE_KERNELS_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"

namespace larder {

// The kernels run on the streams of a CPU context, and do not check their operands. `pool` must
// outlive the result and its kernels. A kernel may be launched from inside one of the pool's tasks.
std::unique_ptr<ComputeKernels> MakeCpuComputeKernels(ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_COMPUTE_KERNELS_H_
