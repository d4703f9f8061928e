// The vectorised loops of the RowProduct kernel that gemm.h does not have. They run on the calling
// thread.

#ifndef LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_SCORE_LOOPS_H_
#define LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_SCORE_LOOPS_H_

#include <cstdint>

#include "absl/types/span.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/kernel_spec.h"

namespace larder {

// Computes each element of c as a dot product, which for a few rows of a is faster than packing b.
// The rows of a and of c, and the columns of b, must be contiguous. Equal columns give equal bits.
// Prefetches the columns that follow b's in memory.
void MultiplyByDots(const Product<float>& product);

// Combines scores[rows, columns], in place, with an operand of any strides. `op` is one of
// RowProductSpec's adjustments. The rows of `scores` must be contiguous.
void AdjustScores(MapOp op, int64_t rows, int64_t columns, const Matrix<const float>& operand,
                  const Matrix<float>& scores);

// Sets maxima[i] to the largest of sign * values[j] over all j with j % maxima.size() == i, or to
// NaN if one is NaN. The number of maxima is a multiple of 16, and divides the number of values.
void FoldMaxima(float sign, absl::Span<const float> values, absl::Span<float> maxima);

// Whether `count` values that lie `stride` apart are finite, and positive once multiplied by
// `sign`.
bool ArePositiveAndFinite(float sign, const float* values, int64_t stride, int64_t count);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_SCORE_LOOPS_H_
