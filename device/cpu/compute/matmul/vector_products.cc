#include "device/cpu/compute/matmul/vector_products.h"

#include <algorithm>
#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/matmul/vector_products.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/compute/transpose_inl.h"
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// How many rows are multiplied together, so that their sums need not wait for each other.
constexpr int64_t kDotsAtOnce = std::min<int64_t>(kLanes, 4);

// The merged sums of the next kDotsAtOnce rows. Rows from `left` on repeat the last row.
template <bool kSharesB>
HWY_INLINE Floats PartialDots(int64_t left, int64_t k, const Matrix<const float> a,
                              const Matrix<const float> b) {
  Floats sums[kDotsAtOnce];
  LARDER_UNROLL
  for (Floats& sum : sums) sum = Splat(0);
  ForEachVector(k, [&](int64_t i, int64_t count) HWY_ATTR {
    LARDER_UNROLL
    for (int64_t r = 0; r < kDotsAtOnce; ++r) {
      const int64_t row = std::min(r, left - 1);
      sums[r] =
          hn::MulAdd(LoadUpTo(a.data + row * a.row_stride + i, count),
                     LoadUpTo(b.data + (kSharesB ? 0 : row * b.row_stride) + i, count), sums[r]);
    }
  });
  return MergeSums(sums);
}

template <bool kSharesB>
HWY_FLATTEN void Dots(int64_t m, int64_t k, const Matrix<const float> a,
                      const Matrix<const float> b, const Matrix<float> c) {
  const auto next_vector = [&](int64_t first, int64_t count) HWY_ATTR {
    Floats parts[kLanes / kDotsAtOnce];
    LARDER_UNROLL
    for (int64_t i = 0; i < kLanes; i += kDotsAtOnce) {
      parts[i / kDotsAtOnce] = i < count ? PartialDots<kSharesB>(count - i, k, a.From(first + i, 0),
                                                                 b.From(first + i, 0))
                                         : Splat(0);
    }
    StoreStrided(MergeSums(parts), &c(first, 0), c.row_stride, count);
  };
  ForEachVector(m, next_vector);
}

void DotRows(int64_t m, int64_t k, const Matrix<const float>& a, const Matrix<const float>& b,
             const Matrix<float>& c) {
  if (b.row_stride == 0) return Dots<true>(m, k, a, b, c);
  Dots<false>(m, k, a, b, c);
}

// Computes kVectors vectors of the result from `column` on, the last of which may be cut short.
// Consecutive rows go to different sums, so that eight multiply-adds can be under way at once.
template <int kVectors>
HWY_INLINE void SumColumns(const Product<float>& product, int64_t column, int64_t last_count) {
  constexpr int kTurns = kVectors > 2 ? 2 : 4;
  const Matrix<const float> weights = product.a;
  const Matrix<const float> b = {product.b.data + column, product.b.row_stride};
  Floats sums[kTurns][kVectors];
  LARDER_UNROLL
  for (int i = 0; i < kTurns * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
  const auto count_of = [&](int v) { return v + 1 < kVectors ? kLanes : last_count; };
  const auto add_row = [&](int64_t row, Floats(&to)[kVectors]) HWY_ATTR {
    const Floats weight = Splat(weights(0, row));
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      to[v] = hn::MulAdd(weight, LoadUpTo(&b(row, v * kLanes), count_of(v)), to[v]);
    }
  };
  int64_t row = 0;
  for (; row + kTurns <= product.k; row += kTurns) {
    LARDER_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) add_row(row + turn, sums[turn]);
  }
  for (; row < product.k; ++row) add_row(row, sums[0]);
  float* to = product.c.data + column;
  LARDER_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    LARDER_UNROLL
    for (int turn = 1; turn < kTurns; ++turn) sums[0][v] = hn::Add(sums[0][v], sums[turn][v]);
    StoreUpTo(sums[0][v], to + v * kLanes, count_of(v));
  }
}

HWY_FLATTEN void SumWeightedRows(const Product<float>& product) {
  const int64_t n = product.n;
  int64_t column = 0;
  for (; column + 4 * kLanes <= n; column += 4 * kLanes) SumColumns<4>(product, column, kLanes);
  if (column + 2 * kLanes <= n) {
    SumColumns<2>(product, column, kLanes);
    column += 2 * kLanes;
  }
  for (; column < n; column += kLanes) SumColumns<1>(product, column, n - column);
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(DotRows);
HWY_EXPORT(SumWeightedRows);

void DotRows(int64_t m, int64_t k, const Matrix<const float>& a, const Matrix<const float>& b,
             const Matrix<float>& c) {
  HWY_DYNAMIC_DISPATCH(DotRows)(m, k, a, b, c);
}

void SumWeightedRows(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(SumWeightedRows)(product);
}

}  // namespace larder
#endif
