// The simulated device's compute kernels.

#ifndef LARDER_DEVICE_SIM_COMPUTE_KERNELS_H_
#define LARDER_DEVICE_SIM_COMPUTE_KERNELS_H_

#include <memory>
#include <string>
#include <vector>

#include "device/compute_kernels.h"
#include "device/sim/memory.h"

namespace larder {

// Checks every operand, and then runs `host` on the real bytes. `memory` outlives the result.
std::unique_ptr<ComputeKernels> MakeSimComputeKernels(std::unique_ptr<ComputeKernels> host,
                                                      const SimMemory& memory,
                                                      std::vector<std::string> unsupported);

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_COMPUTE_KERNELS_H_
