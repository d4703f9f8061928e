// The CUDA implementation of RowKernels, which launches the kernels of kernels/rows.cuh to pool,
// update and swap table rows.

#ifndef LARDER_DEVICE_CUDA_ROW_KERNELS_H_
#define LARDER_DEVICE_CUDA_ROW_KERNELS_H_

#include <memory>

#include "absl/status/statusor.h"
#include "device/cuda/function.h"
#include "device/row_kernels.h"

namespace larder::cuda {

struct RowFunctions {
  static absl::StatusOr<RowFunctions> Load(FunctionLoader& loader);

  Function pool;
  Function update;
  Function swap;
};

// `functions` outlives the result.
std::unique_ptr<RowKernels> MakeRowKernels(const RowFunctions& functions);

}  // namespace larder::cuda

#endif  // LARDER_DEVICE_CUDA_ROW_KERNELS_H_
