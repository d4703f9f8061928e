// Single-threaded float32 matrix multiplication, vectorised with Highway. The dense and MatMul
// kernels split their work into calls of these functions.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_

#include <cstdint>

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

// The operations that are fused into a product before it is stored: an addition and then a ReLU.
struct Epilogue {
  // Added to the product, unless its data is null. Its rows must be contiguous.
  Matrix<const float> addend;
  bool relu = false;
};

// A panel is a packed slice of b with this many columns, which is also its row stride. The
// functions below take a b of at most this many columns.
inline constexpr int64_t kPanelWidth = 64;

// Copies b[k, n] into k rows of kPanelWidth floats, and pads them with zeros to whole vectors.
void PackPanel(int64_t k, int64_t n, const Matrix<const float>& b, float* panel);

// Multiplies by a b that PackPanel has packed. The rows of c must be contiguous.
void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue);

// Multiplies an a and a b of any strides. The rows of c must be contiguous.
void MultiplyUnpacked(const Product<float>& product);

// Multiplies by a b that is one contiguous column. The rows of a must be contiguous.
void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue);

// Applies ReLU in place. The rows must be contiguous.
void ApplyRelu(int64_t rows, int64_t columns, const Matrix<float>& matrix);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_
