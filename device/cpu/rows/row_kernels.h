// The CPU's implementation of RowKernels, which pools, updates and copies table rows in host
// memory.

#ifndef LARDER_DEVICE_CPU_ROWS_ROW_KERNELS_H_
#define LARDER_DEVICE_CPU_ROWS_ROW_KERNELS_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/row_kernels.h"

namespace larder {

// The kernels run on the streams of a CPU context. Rows need no alignment. `pool` must outlive the
// result.
std::unique_ptr<RowKernels> MakeCpuRowKernels(ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_ROWS_ROW_KERNELS_H_
