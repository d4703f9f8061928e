// Single-threaded float32 products in which one operand is a vector, vectorised with Highway. They
// use each element of the matrix once, so they read it where it lies instead of packing it.

#ifndef LARDER_DEVICE_CPU_COMPUTE_MATMUL_VECTOR_PRODUCTS_H_
#define LARDER_DEVICE_CPU_COMPUTE_MATMUL_VECTOR_PRODUCTS_H_

#include <cstdint>

#include "device/cpu/compute/matmul/gemm.h"

namespace larder {

// Sets row i of the column c[m, 1] to the dot product of row i of a[m, k] and row i of b[m, k]. The
// rows of a and b must be contiguous. With a row stride of zero, this multiplies a by one vector.
void DotRows(int64_t m, int64_t k, const Matrix<const float>& a, const Matrix<const float>& b,
             const Matrix<float>& c);

// A product whose m is 1, which is a weighted sum of b's rows. The rows of b and c must be
// contiguous.
void SumWeightedRows(const Product<float>& product);

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_COMPUTE_MATMUL_VECTOR_PRODUCTS_H_
