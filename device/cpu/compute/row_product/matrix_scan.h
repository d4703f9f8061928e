// Computes a RowProduct by scoring every row of the matrix in float32.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_MATRIX_SCAN_H_
#define LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_MATRIX_SCAN_H_

#include <cstdint>

#include "absl/status/status.h"
#include "base/thread_pool.h"
#include "device/cpu/compute/row_product/operands.h"

namespace larder {

// Uses at most `threads` of the pool's threads. Fails only with ResourceExhausted.
absl::Status ScanMatrix(const RowProductOperands& operands, ThreadPool& pool, int64_t threads);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_MATRIX_SCAN_H_
