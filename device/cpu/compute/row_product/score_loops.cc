#include "device/cpu/compute/row_product/score_loops.h"

#include <algorithm>
#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/row_product/score_loops.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// How far ahead of the loads to prefetch. The processor's own prefetcher stops at each page's end.
constexpr uintptr_t kPrefetchBytes = 4096;
constexpr int kColumnsAtOnce = std::min<int>(4, kLanes);

// One row of a, and up to kLanes columns of b.
struct Dots {
  const float* a;
  const float* b;
  int64_t stride;
  int64_t depth;
  int64_t last_column;
};

// The address need not be valid memory, so it is not computed as a pointer.
HWY_INLINE void PrefetchAhead(const float* from) {
  hwy::Prefetch(reinterpret_cast<const float*>(reinterpret_cast<uintptr_t>(from) + kPrefetchBytes));
}

// The sums of neighbouring lanes: those of `low`, and then those of `high`.
HWY_INLINE Floats AddPairs(Floats low, Floats high) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Add(low, high);
#else
  return hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
#endif
}

// Returns kLanes / kCount partial sums for each of kCount columns. With kAtEdge, the columns past
// the last repeat it.
template <int kCount, bool kAtEdge>
HWY_INLINE Floats SumColumns(const Dots& dots, int64_t first) {
  if constexpr (kCount > kColumnsAtOnce) {
    const Floats low = SumColumns<kCount / 2, kAtEdge>(dots, first);
    return AddPairs(low, SumColumns<kCount / 2, kAtEdge>(dots, first + kCount / 2));
  } else {
    Floats sums[kCount];
    const float* columns[kCount];
    LARDER_UNROLL
    for (int j = 0; j < kCount; ++j) {
      sums[j] = Splat(0);
      columns[j] =
          dots.b + (kAtEdge ? std::min(first + j, dots.last_column) : first + j) * dots.stride;
    }
    ForEachVector(dots.depth, [&](int64_t i, int64_t count) HWY_ATTR {
      const Floats left = LoadUpTo(dots.a + i, count);
      LARDER_UNROLL
      for (int j = 0; j < kCount; ++j) {
        PrefetchAhead(columns[j] + i);
        sums[j] = hn::MulAdd(left, LoadUpTo(columns[j] + i, count), sums[j]);
      }
    });
    LARDER_UNROLL
    for (int count = kCount / 2; count > 0; count /= 2) {
      LARDER_UNROLL
      for (int j = 0; j < count; ++j) sums[j] = AddPairs(sums[2 * j], sums[2 * j + 1]);
    }
    return sums[0];
  }
}

void MultiplyByDots(const Product<float>& product) {
  const auto [m, k, n, a, b, c] = product;
  for (int64_t column = 0; column < n; column += kLanes) {
    for (int64_t row = 0; row < m; ++row) {
      const Dots dots = {a.From(row, 0).data, b.From(0, column).data, b.column_stride, k,
                         n - 1 - column};
      const Floats sums = n - column >= kLanes ? SumColumns<kLanes, false>(dots, 0)
                                               : SumColumns<kLanes, true>(dots, 0);
      StoreUpTo(sums, &c(row, column), n - column);
    }
  }
}

template <MapOp kOp>
void Adjust(int64_t rows, int64_t columns, Matrix<const float> operand, Matrix<float> scores) {
  for (int64_t row = 0; row < rows; ++row) {
    float* line = &scores(row, 0);
    const float* others = &operand(row, 0);
    const int64_t stride = operand.column_stride;
    ForEachVector(columns, [=](int64_t i, int64_t count) HWY_ATTR {
      const Floats x = LoadUpTo(line + i, count);
      const Floats y =
          stride == 0 ? Splat(*others) : LoadStrided(others + i * stride, stride, count);
      StoreUpTo(kOp == MapOp::kAdd   ? hn::Add(x, y)
                : kOp == MapOp::kSub ? hn::Sub(x, y)
                : kOp == MapOp::kMul ? hn::Mul(x, y)
                                     : hn::Div(x, y),
                line + i, count);
    });
  }
}

void AdjustScores(MapOp op, int64_t rows, int64_t columns, const Matrix<const float>& operand,
                  const Matrix<float>& scores) {
  const auto adjust = op == MapOp::kAdd   ? Adjust<MapOp::kAdd>
                      : op == MapOp::kSub ? Adjust<MapOp::kSub>
                      : op == MapOp::kMul ? Adjust<MapOp::kMul>
                                          : Adjust<MapOp::kDiv>;
  adjust(rows, columns, operand, scores);
}

void FoldMaxima(float sign, absl::Span<const float> values, absl::Span<float> maxima) {
  for (size_t i = 0; i < maxima.size(); i += kLanes) {
    // The processor's own maximum is faster than MaxOrNan, so NaNs are noted apart.
    Floats most = Splat(-kInfinity);
    auto has_nan = hn::MaskFalse(kFloats);
    for (size_t j = i; j < values.size(); j += maxima.size()) {
      const Floats x = hn::Mul(hn::LoadU(kFloats, &values[j]), Splat(sign));
      most = hn::Max(most, x);
      has_nan = hn::Or(has_nan, hn::IsNaN(x));
    }
    hn::StoreU(hn::IfThenElse(has_nan, hn::NaN(kFloats), most), kFloats, &maxima[i]);
  }
}

bool ArePositiveAndFinite(float sign, const float* values, int64_t stride, int64_t count) {
  int64_t found = 0;
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    const Floats x = hn::Mul(LoadStrided(values + i * stride, stride, lanes), Splat(sign));
    found += hn::CountTrue(kFloats, hn::And(hn::Gt(x, Splat(0)), hn::Lt(x, Splat(kInfinity))));
  });
  return found == count;
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(MultiplyByDots);
HWY_EXPORT(AdjustScores);
HWY_EXPORT(FoldMaxima);
HWY_EXPORT(ArePositiveAndFinite);

void MultiplyByDots(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyByDots)(product);
}

void AdjustScores(MapOp op, int64_t rows, int64_t columns, const Matrix<const float>& operand,
                  const Matrix<float>& scores) {
  HWY_DYNAMIC_DISPATCH(AdjustScores)(op, rows, columns, operand, scores);
}

void FoldMaxima(float sign, absl::Span<const float> values, absl::Span<float> maxima) {
  HWY_DYNAMIC_DISPATCH(FoldMaxima)(sign, values, maxima);
}

bool ArePositiveAndFinite(float sign, const float* values, int64_t stride, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(ArePositiveAndFinite)(sign, values, stride, count);
}

}  // namespace larder
#endif
