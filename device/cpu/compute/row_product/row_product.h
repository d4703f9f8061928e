// The CPU kernel for RowProductSpec: a product with each row of a large matrix, which can keep just
// the best scores.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_ROW_PRODUCT_H_
#define LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_ROW_PRODUCT_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const RowProductSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_ROW_PRODUCT_H_
