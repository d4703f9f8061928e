// Highway's float32 matrix products, on one thread.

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

  // The part from this element on.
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
  // The same numbers as the transposed b times the transposed a.
  Product Transposed() const { return {n, k, m, b.Transposed(), a.Transposed(), c.Transposed()}; }

  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
  Matrix<const T> a;
  Matrix<const T> b;
  Matrix<T> c;
};

// What happens to a product before it is stored.
struct Epilogue {
  // Added unless it is null. Its rows are contiguous.
  Matrix<const float> addend;
  bool relu = false;
};

// The most columns that the right-hand side of one call has, and the row stride of a packed one.
inline constexpr int64_t kPanelWidth = 64;

// Copies b[k, n] into k rows of kPanelWidth floats, and pads them with zeros to whole vectors.
void PackPanel(int64_t k, int64_t n, const Matrix<const float>& b, float* panel);

// For a packed b and contiguous rows of c.
void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue);

// For any a and b, and contiguous rows of c.
void MultiplyUnpacked(const Product<float>& product);

// For contiguous rows of a, and a b that is one contiguous column.
void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue);

// For contiguous rows.
void ApplyRelu(int64_t rows, int64_t columns, const Matrix<float>& matrix);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_GEMM_H_
