// A copy of a float32 matrix with one byte for each element, and the products of queries with it.
// These come with a bound on their error, so they can prove that a row is not among the best. They
// read about a quarter of the bytes, and use the processor's faster integer products.
//
// The columns are first centred and scaled to a common spread, since learnt rows often share a
// large mean, or have a few columns that dwarf the rest. The query takes on the columns' scales,
// and its product with their means is added at the end.
//
// A row is then s * q + e, where q holds integers in [-127, 127] and |e[i]| <= s / 2. A query is
// likewise t * p + d. Their product is s * t * (p . q) + s * (d . q) + query . e, and the last two
// terms together are at most s * (|d|_2 * |q|_2 + |query|_1 / 2).

#ifndef LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_QUANTIZED_MATRIX_H_
#define LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_QUANTIZED_MATRIX_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/context.h"
#include "device/cpu/compute/matmul/gemm.h"

namespace larder {

struct QuantizedQuery {
  enum class Bound : uint8_t { kUpper, kLower };

  std::vector<int8_t> values;  // p, padded with zeros to a multiple of four.
  int32_t sum = 0;             // Of p.
  float scale = 0;             // t.
  // The bound is s * (t * (p . q) + error_per_norm * |q|_2 + error) + offset. Both errors are
  // negative in a lower bound.
  float error_per_norm = 0;
  float error = 0;
  float offset = 0;
};

// For each column, what is subtracted from it, and the power of two by which it is then divided.
struct ColumnNorms {
  std::vector<float> means;
  std::vector<float> spreads;
};

// Immutable, and so thread-safe.
class QuantizedMatrix {
 public:
  static constexpr int64_t kBlockRows = 256;
  // Longer rows would make the allowance for float32's rounding too wide to be of use.
  static constexpr int64_t kMaxDepth = 4096;

  // The rows of `matrix` are contiguous, and need not outlive the call. Fails only with
  // ResourceExhausted.
  static absl::StatusOr<QuantizedMatrix> Create(const Matrix<const float>& matrix, int64_t rows,
                                                int64_t depth, ThreadPool& pool);

  QuantizedQuery Quantize(const float* query, QuantizedQuery::Bound bound) const;

  // Bounds the product of each query with each row of a block, as float32 computes it in any order
  // of summation. Writes kBlockRows bounds for each query; those past the matrix's end mean
  // nothing. A bound is NaN if the query or the row holds a NaN, or is so large that the product
  // might overflow.
  void BoundProducts(int64_t block, absl::Span<const QuantizedQuery> queries, float* bounds) const;

 private:
  QuantizedMatrix() = default;

  int64_t depth_ = 0;
  ColumnNorms columns_;
  Buffer memory_;
};

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_ROW_PRODUCT_QUANTIZED_MATRIX_H_
