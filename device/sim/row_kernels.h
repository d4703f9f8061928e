// The simulated device's RowKernels, which wrap the CPU's row kernels with checks.

#ifndef LARDER_DEVICE_SIM_ROW_KERNELS_H_
#define LARDER_DEVICE_SIM_ROW_KERNELS_H_

#include <memory>

#include "device/row_kernels.h"
#include "device/sim/options.h"

namespace larder {

// Each call checks its addresses and bags, translates the addresses and runs the kernel of `host`.
std::unique_ptr<RowKernels> MakeSimRowKernels(std::unique_ptr<RowKernels> host,
                                              const SimOptions& options);

}  // namespace larder

#endif  // LARDER_DEVICE_SIM_ROW_KERNELS_H_
