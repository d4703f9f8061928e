// The simulated device's ComputeKernels, which wrap the CPU's kernels with checks.

#ifndef LARDER_DEVICE_SIM_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_SIM_COMPUTE_KERNELS_H_

#include <memory>
#include <string>
#include <vector>

#include "device/compute_kernels.h"
#include "device/sim/memory.h"

namespace larder {

// Each launch checks its operands, translates their device addresses and runs the kernel of `host`.
// `memory` must outlive the result.
std::unique_ptr<ComputeKernels> MakeSimComputeKernels(std::unique_ptr<ComputeKernels> host,
                                                      const SimMemory& memory,
                                                      std::vector<std::string> unsupported);

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_COMPUTE_KERNELS_H_
