// Emulates a CUDA kernel launch on the host. The kernel's threads run as fibres, one block at a
// time. Each warp runs as far as it can before the next warp starts, so that a missing
// __syncthreads causes a failure. Use these functions only while an ApiCall (see machine.h) holds
// the lock of the CUDA test double.

#ifndef LARDER_DEVICE_CUDA_TESTING_GRID_H_
#define LARDER_DEVICE_CUDA_TESTING_GRID_H_

#include "cuda.h"
#include "device/cuda/testing/module_interface.h"

namespace larder::cuda_double {

inline constexpr unsigned kMaxThreadsInBlock = 1024;

const ThreadView& RunningThread();

void RunGrid(CUcontext context, const KernelInfo& kernel, const void* argument, Dim3 grid,
             Dim3 block);

}  // namespace larder::cuda_double

#endif  // LARDER_DEVICE_CUDA_TESTING_GRID_H_
