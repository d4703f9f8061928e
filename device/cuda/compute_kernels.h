// The CUDA implementation of ComputeKernels. Preparing a kernel generates its source, compiles it
// and loads it on the GPU.

#ifndef LARDER_DEVICE_CUDA_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_CUDA_COMPUTE_KERNELS_H_

#include <memory>

#include "device/compute_kernels.h"
#include "device/context.h"
#include "device/cuda/function.h"

namespace larder::cuda {

// Supports every spec. The arguments outlive the result and its kernels.
std::unique_ptr<ComputeKernels> MakeComputeKernels(Context& context, FunctionLoader& loader);

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_COMPUTE_KERNELS_H_
