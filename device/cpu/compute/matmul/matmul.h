// The CPU kernel for MatMulSpec: a batched matrix product in which neither operand is constant.
// dense.h handles products with constant weights.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_MATMUL_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_MATMUL_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const MatMulSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_MATMUL_H_
