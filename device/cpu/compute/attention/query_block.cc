#include "device/cpu/compute/attention/query_block.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/attention/query_block.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/compute/transpose_inl.h"
#include "device/cpu/simd_inl.h"
#include "device/cpu/simd_math_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// Wider blocks would compute more of the masked half of a causal attention.
constexpr int64_t kBlockSize = 2 * kLanes;
static_assert(kBlockSize <= kMostQueriesInBlock);
// The sums of a tile live in registers: 16 of AVX-512's 32, and elsewhere 12 of 16.
constexpr int kTileRows = kLanes == 16 ? 8 : 6;

// Masks are judged on the assumption that no scaled product is larger than this. It leaves room for
// real products, and a mask of -10,000 still counts as one.
constexpr float kLargestProduct = 2048;
// A score that is this far below the highest has a weight of zero.
constexpr float kVanishingGap = 105;

// Sets rows [0, kRows) of c to those of a[kRows, k] * b[k, lanes], plus their old values times
// `keep` unless that is null. The rows of b and c are kBlockSize apart.
template <int kRows, int kVectors>
HWY_INLINE void MultiplyTile(int64_t k, const Matrix<const float> a, const float* b, float* c,
                             const Floats* keep) {
  Floats sums[kRows][kVectors];
  LARDER_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Splat(0);
  const float* column = a.data;
  for (const float* end = b + k * kBlockSize; b < end; b += kBlockSize, column += a.column_stride) {
    Floats right[kVectors];
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = hn::Load(kFloats, b + v * kLanes);
    LARDER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats left = Splat(column[r * a.row_stride]);
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(left, right[v], sums[r][v]);
    }
  }
  LARDER_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int v = i % kVectors;
    float* to = c + i / kVectors * kBlockSize + v * kLanes;
    const Floats sum = sums[i / kVectors][v];
    hn::Store(keep == nullptr ? sum : hn::MulAdd(hn::Load(kFloats, to), keep[v], sum), kFloats, to);
  }
}

template <int kVectors>
HWY_NOINLINE void Multiply(int64_t m, int64_t k, const Matrix<const float>& source, const float* b,
                           float* c, const Floats* keep) {
  const Matrix<const float> a = source;  // A copy, which no store can change.
  int64_t row = 0;
  const auto multiply_tiles = [&]<int kRows>() HWY_ATTR {
    for (; row + kRows <= m; row += kRows) {
      MultiplyTile<kRows, kVectors>(k, a.From(row, 0), b, c + row * kBlockSize, keep);
    }
  };
  multiply_tiles.template operator()<kTileRows>();
  multiply_tiles.template operator()<4>();
  multiply_tiles.template operator()<2>();
  multiply_tiles.template operator()<1>();
}

// Calls `visit` with a function that applies the stage to the scores of a key, from a lane on.
template <typename Visit>
HWY_INLINE void VisitStage(const PackedStage stage, const Visit& visit) {
  const auto read = [](PackedOperand from, int64_t key, int64_t lane) HWY_ATTR {
    return hn::Load(kFloats, from.data + key * from.key_stride + lane);
  };
  const auto with = [&](const auto& combine) HWY_ATTR {
    visit([&](Floats scores, int64_t key, int64_t lane) HWY_ATTR {
      return combine(scores, read(stage.operand, key, lane),
                     hn::Eq(read(stage.condition, key, lane), Splat(0)));
    });
  };
  switch (stage.op) {
    case ScoreOp::kAdd:
      return with([](Floats x, Floats y, auto) HWY_ATTR { return hn::Add(x, y); });
    case ScoreOp::kSubtract:
      return with([](Floats x, Floats y, auto) HWY_ATTR { return hn::Sub(x, y); });
    case ScoreOp::kMultiply:
      return with([](Floats x, Floats y, auto) HWY_ATTR { return hn::Mul(x, y); });
    case ScoreOp::kDivide:
      return with([](Floats x, Floats y, auto) HWY_ATTR { return hn::Div(x, y); });
    case ScoreOp::kReplaceIf:
      return with([](Floats x, Floats y, auto fails)
                      HWY_ATTR { return hn::IfThenElse(fails, x, y); });
    case ScoreOp::kReplaceUnless:
      return with([](Floats x, Floats y, auto fails)
                      HWY_ATTR { return hn::IfThenElse(fails, y, x); });
  }
}

HWY_INLINE hn::Mask<FloatTag> LanesInUse(const QueryBlock& block, int64_t lane) {
  return hn::FirstN(kFloats, std::max<int64_t>(block.query_count - lane, 0));
}

// If the key is masked for every query, raises the ceilings to its scores and returns true. Every
// stage is monotonic, so the scores lie between those of the two extreme products.
HWY_INLINE bool HideIfMasked(const QueryBlock& block, int64_t key, Floats (&ceilings)[2]) {
  Floats highest[2];
  LARDER_UNROLL
  for (int v = 0; v < 2; ++v) {
    Floats low = Splat(-kLargestProduct);
    Floats high = Splat(kLargestProduct);
    for (const PackedStage& stage : block.stages) {
      VisitStage(stage, [&](const auto& apply) HWY_ATTR {
        low = apply(low, key, v * kLanes);
        high = apply(high, key, v * kLanes);
      });
    }
    highest[v] =
        hn::IfThenElse(LanesInUse(block, v * kLanes), MaxOrNan(low, high), Splat(-kInfinity));
  }
  const Floats limit = Splat(-kLargestProduct - kVanishingGap);
  if (!hn::AllTrue(kFloats, hn::And(hn::Lt(highest[0], limit), hn::Lt(highest[1], limit))))
    return false;
  for (int v = 0; v < 2; ++v) ceilings[v] = hn::Max(ceilings[v], highest[v]);
  return true;
}

HWY_FLATTEN void FindVisibleKeys(QueryBlock& block) {
  Floats ceilings[2] = {Splat(-kInfinity), Splat(-kInfinity)};
  int64_t begin = 0;
  int64_t end = block.key_count;
  // With few keys, skipping some saves less than the checks cost.
  if (block.key_count > kLanes) {
    while (end > 0 && HideIfMasked(block, end - 1, ceilings)) --end;
    while (begin < end && HideIfMasked(block, begin, ceilings)) ++begin;
  }
  block.visible.begin = begin;
  block.visible.end = end;
  for (int v = 0; v < 2; ++v) hn::StoreU(ceilings[v], kFloats, &block.visible.ceiling[v * kLanes]);
}

// Without their signs, floats are ordered as their bits are, and NaN comes last.
HWY_NOINLINE HWY_FLATTEN float LargestMagnitude(int64_t rows, int64_t columns,
                                                Matrix<const float> matrix) {
  if (matrix.column_stride != 1) {
    std::swap(rows, columns);
    matrix = matrix.Transposed();
  }
  const hn::RebindToSigned<FloatTag> bits;
  auto largest = hn::Zero(bits);
  ForEachVector(columns, [&](int64_t i, int64_t count) HWY_ATTR {
    const auto at = [&](int64_t row) HWY_ATTR {
      return hn::BitCast(bits, hn::Abs(LoadStrided(&matrix(row, i), matrix.column_stride, count)));
    };
    for (int64_t row = 0; row < rows; row += 2) {
      largest = hn::Max(largest, hn::Max(at(row), at(std::min(row + 1, rows - 1))));
    }
  });
  return hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(bits, largest)));
}

// The attention of one block of queries, which fill kVectors vectors, in one head.
template <int kVectors>
class BlockAttention {
 public:
  BlockAttention(const QueryBlock& block, const Head& head, Magnitudes& magnitudes)
      : block_(block),
        head_(head),
        magnitudes_(magnitudes),
        queries_(block.scratch),
        sums_(queries_ + block.depth * kBlockSize),
        scores_(sums_ + block.width * kBlockSize) {
    for (int v = 0; v < kVectors; ++v) {
      // Not minus infinity, whose difference from a masked score would be NaN.
      highest_[v] = Splat(std::numeric_limits<float>::lowest());
      totals_[v] = Splat(0);
    }
  }

  HWY_INLINE void Run() {
    PackTransposed(block_.query_count, block_.depth, head_.queries, {queries_, kBlockSize});
    if (const float scale = block_.scale; scale != 1) {
      Update(queries_, block_.depth,
             [=](Floats x, int64_t, int) HWY_ATTR { return hn::Mul(x, Splat(scale)); });
    }
    const VisibleKeys& visible = block_.visible;
    AddKeys(visible.begin, visible.end);
    if (visible.end - visible.begin < block_.key_count && !HiddenKeysVanish()) {
      AddKeys(0, visible.begin);
      AddKeys(visible.end, block_.key_count);
    }
    Finish();
  }

 private:
  // Replaces each vector of the rows by `function(vector, row, position in the row)`.
  template <typename Function>
  static HWY_INLINE void Update(float* data, int64_t rows, const Function& function) {
#pragma GCC unroll 2
    for (int64_t row = 0; row < rows; ++row) {
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        float* at = data + row * kBlockSize + v * kLanes;
        hn::Store(function(hn::Load(kFloats, at), row, v), kFloats, at);
      }
    }
  }

  HWY_NOINLINE HWY_FLATTEN void AddKeys(int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += kKeysInChunk) {
      const int64_t count = std::min(end - first, kKeysInChunk);
      Multiply<kVectors>(count, block_.depth, head_.keys.From(first, 0), queries_, scores_,
                         nullptr);
      for (const PackedStage& stage : block_.stages) {
        VisitStage(stage, [&](const auto& apply) HWY_ATTR {
          Update(scores_, count, [&](Floats x, int64_t key, int v) HWY_ATTR {
            return apply(x, first + key, v * kLanes);
          });
        });
      }
      Floats keep[kVectors];
      ScoresToWeights(count, keep);
      Multiply<kVectors>(block_.width, count, head_.values.From(first, 0).Transposed(), scores_,
                         sums_, std::exchange(has_sums_, true) ? keep : nullptr);
    }
  }

  // Sets `keep` to the factor by which the sums of earlier chunks shrink. A NaN may get lost on its
  // way to the highest score, but it reaches the total.
  HWY_INLINE void ScoresToWeights(int64_t count, Floats (&keep)[kVectors]) {
    Floats highest[kVectors];
    Floats totals[kVectors];
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) highest[v] = highest_[v];
    for (int64_t key = 0; key < count; key += 2) {
      const float* one = scores_ + key * kBlockSize;
      const float* next = key + 1 < count ? one + kBlockSize : one;
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        highest[v] = hn::Max(highest[v], hn::Max(hn::Load(kFloats, one + v * kLanes),
                                                 hn::Load(kFloats, next + v * kLanes)));
      }
    }
    LARDER_UNROLL
    for (Floats& total : totals) total = Splat(0);
    Update(scores_, count, [&](Floats x, int64_t, int v) HWY_ATTR {
      const Floats weight = ExpOfNonPositive(hn::Sub(x, highest[v]));
      totals[v] = hn::Add(totals[v], weight);
      return weight;
    });
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      keep[v] = ExpOfNonPositive(hn::Sub(highest_[v], highest[v]));
      totals_[v] = hn::MulAdd(totals_[v], keep[v], totals[v]);
      highest_[v] = highest[v];
    }
  }

  // Zero times a value that is not finite is NaN, so such a value counts whatever its weight.
  HWY_INLINE bool ValuesAreFinite() {
    if (!magnitudes_.values.has_value()) {
      magnitudes_.values = LargestMagnitude(block_.key_count, block_.width, head_.values);
    }
    return std::isfinite(*magnitudes_.values);
  }

  HWY_INLINE bool HiddenKeysVanish() {
    for (int v = 0; v < kVectors; ++v) {
      const Floats gap =
          hn::Sub(highest_[v], hn::LoadU(kFloats, &block_.visible.ceiling[v * kLanes]));
      if (!hn::AllTrue(kFloats, hn::Or(hn::Gt(gap, Splat(kVanishingGap)),
                                       hn::Not(LanesInUse(block_, v * kLanes)))))
        return false;
    }
    if (!magnitudes_.keys.has_value()) {
      magnitudes_.keys = LargestMagnitude(block_.key_count, block_.depth, head_.keys);
    }
    for (int v = 0; v < kVectors; ++v) {
      Floats norm = Splat(0);
      for (int64_t i = 0; i < block_.depth; ++i) {
        norm = hn::Add(norm, hn::Abs(hn::Load(kFloats, queries_ + i * kBlockSize + v * kLanes)));
      }
      // The margin covers the rounding of the products.
      const Floats bound = hn::Mul(norm, Splat(*magnitudes_.keys * 1.01F));
      if (!hn::AllTrue(kFloats, hn::Lt(bound, Splat(kLargestProduct)))) return false;
    }
    return ValuesAreFinite();
  }

  // What weights that are all zero make of a column of the values.
  float SumWithZeroWeights(int64_t column) {
    if (ValuesAreFinite()) return 0;
    float sum = 0;
    for (int64_t key = 0; key < block_.key_count; ++key) sum += 0 * head_.values(key, column);
    return sum;
  }

  // The total is zero if all of a query's scores are minus infinity, and the result is then NaN.
  HWY_INLINE void Finish() {
    if (!has_sums_) std::fill_n(sums_, block_.width * kBlockSize, 0.0F);
    Floats factors[kVectors];
    bool has_nan = false;
    for (int v = 0; v < kVectors; ++v) {
      factors[v] = hn::Div(Splat(1), totals_[v]);
      has_nan |= !hn::AllTrue(kFloats, hn::IsFinite(factors[v]));
    }
    Update(sums_, block_.width,
           [&](Floats x, int64_t, int v) HWY_ATTR { return hn::Mul(x, factors[v]); });
    if (has_nan && block_.zero_nan_weights) {
      Update(sums_, block_.width, [&](Floats x, int64_t column, int v) HWY_ATTR {
        return hn::IfThenElse(hn::IsFinite(factors[v]), x, Splat(SumWithZeroWeights(column)));
      });
    }
    CopyTransposed(block_.width, block_.query_count, {sums_, kBlockSize}, head_.output);
  }

  const QueryBlock& block_;
  const Head& head_;
  Magnitudes& magnitudes_;
  // These three have a row of kBlockSize floats for each column of the queries, for each column of
  // the values, and for each key of a chunk.
  float* const queries_;
  float* const sums_;
  float* const scores_;
  bool has_sums_ = false;
  Floats highest_[kVectors];
  Floats totals_[kVectors];
};

void Attend(const QueryBlock& block, const Head& head, Magnitudes& magnitudes) {
  if (block.query_count > kLanes) return BlockAttention<2>(block, head, magnitudes).Run();
  BlockAttention<1>(block, head, magnitudes).Run();
}

void Pack(int64_t queries, int64_t keys, const Matrix<const float>& from, float* to) {
  if (from.row_stride != 0) PackTransposed(queries, keys, from, {to, kBlockSize});
  if (from.row_stride != 0 && queries > kLanes) return;
  for (int64_t key = 0; key < keys; ++key) {
    const Floats same = Splat(from(0, key));
    if (from.row_stride == 0) hn::Store(same, kFloats, to + key * kBlockSize);
    hn::Store(same, kFloats, to + key * kBlockSize + kLanes);
  }
}

QueryBlockLoops FindQueryBlockLoops() { return {kBlockSize, Pack, FindVisibleKeys, Attend}; }

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(FindQueryBlockLoops);

QueryBlockLoops FindQueryBlockLoops() { return HWY_DYNAMIC_DISPATCH(FindQueryBlockLoops)(); }

}  // namespace larder
#endif
