// Finds the best k rows of a matrix exactly, but scores few of them in float32. A quantised copy of
// the matrix gives each small group of rows a bound that none of their scores exceeds. The groups
// are then scored in descending order of their bounds, until k scores beat the next bound.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_SCREENED_SEARCH_H_
#define LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_SCREENED_SEARCH_H_

#include "absl/status/statusor.h"
#include "base/thread_pool.h"
#include "device/cpu/compute/row_product/operands.h"
#include "device/cpu/compute/row_product/quantized_matrix.h"

namespace larder {

// Whether the sizes promise a gain, and the adjustments can carry a bound.
bool SuitsScreening(const RowProductOperands& operands);

// `quantized` is a copy of the operands' matrix, and they suit screening. Returns false, with the
// output unfinished, if the bounds rule out too few rows, as when most scores are equal. That
// outcome depends only on the operands. Fails only with ResourceExhausted.
absl::StatusOr<bool> SearchScreened(const RowProductOperands& operands,
                                    const QuantizedMatrix& quantized, ThreadPool& pool);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_SCREENED_SEARCH_H_
