// The vectorised loops that round a row of a dense layer's input before a low-precision product,
// and that finish a row of its result. They are stateless, and run on one thread.

#ifndef LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_CONVERSION_LOOPS_H_
#define LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_CONVERSION_LOOPS_H_

#include <cstdint>

namespace larder {

// A value of a quantised row is about `(code - zero_point) * scale`.
struct RowScale {
  float scale = 0;
  int32_t zero_point = 0;
};

// Spreads the 256 codes evenly over the row's range, which is widened to include zero. The scale is
// NaN if any value is not finite.
RowScale QuantizeRowToBytes(const float* values, int64_t count, uint8_t* codes);

void RoundRowToBfloat16(const float* values, int64_t count, uint16_t* bits);

// What is known about each of a layer's columns. Each array has an entry for each column.
struct ColumnTerms {
  const float* bias = nullptr;
  // Only for int8: the scale of the column's codes, and their sum.
  const float* scales = nullptr;
  const int32_t* code_sums = nullptr;
  bool relu = false;
};

// These turn sums of products into the layer's values. `sums` and `values` may be the same memory.
void FinishFloatSums(const float* sums, const ColumnTerms& columns, int64_t count, float* values);
void FinishIntegerSums(const int32_t* sums, const RowScale& row, const ColumnTerms& columns,
                       int64_t count, float* values);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_LOW_PRECISION_CONVERSION_LOOPS_H_
