// Transposes float32 matrices with vector shuffles, and sums their rows. Kernels use it to give
// each of several short rows its own lane. Highway includes this file once for each instruction
// set.

#if defined(LARDER_DEVICE_CPU_COMPUTE_TRANSPOSE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LARDER_DEVICE_CPU_COMPUTE_TRANSPOSE_INL_H_
#undef LARDER_DEVICE_CPU_COMPUTE_TRANSPOSE_INL_H_
#else
#define LARDER_DEVICE_CPU_COMPUTE_TRANSPOSE_INL_H_
#endif

#include <algorithm>
#include <cstdint>

#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {

HWY_INLINE void TransposeSquare([[maybe_unused]] Floats (&square)[kLanes]) {
#if HWY_TARGET == HWY_AVX2
  // AVX2 shuffles cheaply only within each half of a vector, so the quarters of the square are
  // transposed first, and then two of them change places.
  LARDER_UNROLL
  for (int i = 0; i < kLanes; i += 4) {
    const Floats even_low = hn::InterleaveLower(kFloats, square[i], square[i + 2]);
    const Floats even_high = hn::InterleaveUpper(kFloats, square[i], square[i + 2]);
    const Floats odd_low = hn::InterleaveLower(kFloats, square[i + 1], square[i + 3]);
    const Floats odd_high = hn::InterleaveUpper(kFloats, square[i + 1], square[i + 3]);
    square[i] = hn::InterleaveLower(kFloats, even_low, odd_low);
    square[i + 1] = hn::InterleaveUpper(kFloats, even_low, odd_low);
    square[i + 2] = hn::InterleaveLower(kFloats, even_high, odd_high);
    square[i + 3] = hn::InterleaveUpper(kFloats, even_high, odd_high);
  }
  LARDER_UNROLL
  for (int i = 0; i < 4; ++i) {
    const Floats top = square[i];
    square[i] = hn::ConcatLowerLower(kFloats, square[i + 4], top);
    square[i + 4] = hn::ConcatUpperUpper(kFloats, square[i + 4], top);
  }
#elif HWY_TARGET != HWY_SCALAR
  // Interleaves the square's upper and lower half, log2(kLanes) times.
  LARDER_UNROLL
  for (int64_t round = 1; round < kLanes; round *= 2) {
    Floats mixed[kLanes];
    LARDER_UNROLL
    for (int64_t i = 0; i < kLanes / 2; ++i) {
      mixed[2 * i] = hn::InterleaveWholeLower(kFloats, square[i], square[i + kLanes / 2]);
      mixed[2 * i + 1] = hn::InterleaveWholeUpper(kFloats, square[i], square[i + kLanes / 2]);
    }
    LARDER_UNROLL
    for (int64_t i = 0; i < kLanes; ++i) square[i] = mixed[i];
  }
#endif
}

// The sums of neighbouring lanes of `low`, followed by those of `high`.
HWY_INLINE Floats SumPairs([[maybe_unused]] Floats low, [[maybe_unused]] Floats high) {
#if HWY_TARGET == HWY_SCALAR
  return low;
#else
  return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
#endif
}

// Halves the number of vectors until one is left, whose lanes are divided equally among them. Of
// kLanes vectors, lane i then holds the sum of vector i.
template <int64_t kCount>
HWY_INLINE Floats MergeSums(Floats (&sums)[kCount]) {
  LARDER_UNROLL
  for (int64_t count = kCount / 2; count > 0; count /= 2) {
    LARDER_UNROLL
    for (int64_t i = 0; i < count; ++i) sums[i] = SumPairs(sums[2 * i], sums[2 * i + 1]);
  }
  return sums[0];
}

// Copies the transpose of from[rows, columns], with at most kLanes rows, to to[columns, width].
// `width` is `rows`, or else kLanes, which pads the contiguous rows of `to` with zeros.
inline HWY_NOINLINE void TransposeBand(int64_t rows, int64_t columns,
                                       const Matrix<const float>& source,
                                       const Matrix<float>& target, int64_t width) {
  const Matrix<const float> from = source;  // Copies, which no store can change.
  const Matrix<float> to = target;
  if (from.column_stride != 1 || to.column_stride != 1 || rows * columns <= kLanes) {
    for (int64_t j = 0; j < columns; ++j) {
      if (width > rows) hn::StoreU(Splat(0), kFloats, &to(j, 0));
      for (int64_t i = 0; i < rows; ++i) to(j, i) = from(i, j);
    }
    return;
  }
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = columns - column;
    const float* row = from.data + column;
    Floats square[kLanes];
    LARDER_UNROLL
    for (int64_t i = 0; i < kLanes; ++i) {
      square[i] = i < rows ? LoadUpTo(row + i * from.row_stride, count) : Splat(0);
    }
    TransposeSquare(square);
    LARDER_UNROLL
    for (int64_t j = 0; j < kLanes; ++j) {
      if (j < count) StoreUpTo(square[j], to.data + (column + j) * to.row_stride, width);
    }
  }
}

// Copies the transpose of from[rows, columns] to `to`.
HWY_INLINE void CopyTransposed(int64_t rows, int64_t columns, const Matrix<const float>& from,
                               const Matrix<float>& to) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    const int64_t count = std::min(rows - row, kLanes);
    TransposeBand(count, columns, from.From(row, 0), to.From(0, row), count);
  }
}

// As CopyTransposed, to contiguous rows, which it pads with zeros to whole vectors.
HWY_INLINE void PackTransposed(int64_t rows, int64_t columns, const Matrix<const float>& from,
                               const Matrix<float>& to) {
  for (int64_t row = 0; row < rows; row += kLanes) {
    TransposeBand(std::min(rows - row, kLanes), columns, from.From(row, 0), to.From(0, row),
                  kLanes);
  }
}

}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // LARDER_DEVICE_CPU_COMPUTE_TRANSPOSE_INL_H_
