// The CPU kernels for ReduceSpec, SoftmaxSpec and NormalizeSpec, which all reduce a tensor along
// one axis.

#ifndef LARDER_DEVICE_CPU_COMPUTE_REDUCTION_REDUCE_H_
#define LARDER_DEVICE_CPU_COMPUTE_REDUCTION_REDUCE_H_

#include <memory>

#include "base/thread_pool.h"
#include "device/compute_kernels.h"
#include "device/kernel_spec.h"

namespace larder {

std::unique_ptr<Kernel> MakeCpuKernel(const ReduceSpec& spec, ThreadPool& pool);
std::unique_ptr<Kernel> MakeCpuKernel(const SoftmaxSpec& spec, ThreadPool& pool);
std::unique_ptr<Kernel> MakeCpuKernel(const NormalizeSpec& spec, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_REDUCTION_REDUCE_H_
