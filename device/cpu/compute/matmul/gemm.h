// Single-threaded float32 matrix multiplication, vectorised with Highway. The dense and MatMul
// kernels split their work into calls of these functions.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_

#include <algorithm>
#include <cstdint>

#include "absl/types/span.h"

namespace larder {

// How many multiply-adds make one unit of cost for ForRanges.
inline constexpr int64_t kMultipliesPerCost = 8;

template <typename T>
struct Matrix {
  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }

  // The submatrix whose top left element is (`row`, `column`).
  Matrix From(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }

  Matrix Transposed() const { return {data, column_stride, row_stride}; }

  T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// Copies the first `count` elements of the top row.
template <typename T>
void CopyRow(int64_t count, const Matrix<float>& to, const Matrix<T>& from) {
  if (to.column_stride == 1 && from.column_stride == 1) {
    std::copy_n(from.data, count, to.data);
  } else {
    for (int64_t i = 0; i < count; ++i) to(0, i) = from(0, i);
  }
}

// a[m, k] * b[k, n] -> c[m, n].
template <typename T>
struct Product {
  // The equivalent product of the transposes: b' * a' -> c'.
  Product Transposed() const { return {n, k, m, b.Transposed(), a.Transposed(), c.Transposed()}; }

  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;
};

// An elementwise operation on a product's result y, with an operand of the same shape.
struct EpilogueStep {
  enum class Op : uint8_t {
    kAdd,
    kMultiply,
    kScaleNegatives,  // y < 0 ? y * operand : y
    kRelu,            // Has no operand.
  };

  Op op = Op::kAdd;
  Matrix<const float> operand;  // Its rows must be contiguous.
};

// The operations that are fused into a product before it is stored: an addition, then a ReLU, and
// then further steps.
struct Epilogue {
  // Added to the product, unless its data is null. Its rows must be contiguous, and it may be c.
  Matrix<const float> addend;
  bool relu = false;
  absl::Span<const EpilogueStep> steps;
};

// A panel is a packed slice of b with this many columns, which is also its row stride. The
// functions below take a b of at most this many columns, unless noted.
inline constexpr int64_t kPanelWidth = 64;

// Cutting a product between its rows at multiples of this number changes no bit of the result, and
// costs no speed.
inline constexpr int64_t kRowUnit = 48;

// Copies b[k, n] into k rows of kPanelWidth floats, and pads them with zeros to whole vectors.
void PackPanel(int64_t k, int64_t n, const Matrix<const float>& b, float* panel);

// Multiplies by a b that PackPanel has packed. The rows of c must be contiguous. Meanwhile, brings
// `upcoming` into the second-level cache, a little at a time.
void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue,
                    absl::Span<const float> upcoming = {});

inline constexpr int64_t kWidestUnpacked = 4 * kPanelWidth;

// Multiplies an a and a b of any strides. The b may have up to kWidestUnpacked columns. The rows of
// c must be contiguous.
void MultiplyUnpacked(const Product<float>& product);

// Multiplies by a b whose columns are contiguous, which is the faster way if the columns are few.
// The rows of a must be contiguous, and the epilogue must have no steps.
void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_
