// The Ascend implementation of RowKernels (see device/row_kernels.h). Larder runs no code on the
// NPU, so this implementation only copies table rows to and from the NPU's memory.

#ifndef LARDER_DEVICE_ASCEND_ROW_KERNELS_H_
#define LARDER_DEVICE_ASCEND_ROW_KERNELS_H_

#include <memory>

#include "device/row_kernels.h"

namespace larder::ascend {

// A swap makes one copy for each run of listed rows that are adjacent in device memory. The copies
// are asynchronous if the packed rows are in pinned memory and the row size is a multiple of the
// slot alignment.
std::unique_ptr<RowKernels> MakeRowKernels();

}  // namespace larder::ascend

#endif  // LARDER_DEVICE_ASCEND_ROW_KERNELS_H_
