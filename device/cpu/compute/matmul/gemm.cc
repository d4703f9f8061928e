#include "device/cpu/compute/matmul/gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/numbers/rounding.h"
#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/matmul/gemm.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/compute/transpose_inl.h"
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// A tile of the result lives in registers: 24 of AVX-512's 32, and elsewhere 12 of 16.
constexpr int kMaxRows = 6;
// A single row takes as much of a panel as it can, so that it reads the weights as one stream.
constexpr int kMaxVectors = std::min<int>(8, kPanelWidth / kLanes);
constexpr int MaxVectorsFor(int64_t rows) {
  if (rows == 1) return kMaxVectors;
  return kLanes == 16 || rows == 2 ? 4 : 2;
}
// A tile that is one vector wide needs this many rows to hide the latency of a multiply-add.
constexpr int kNarrowTileRows = 8;

constexpr int64_t kFloatsPerLine = 16;

// Prefetches a range of memory in equal portions.
class Prefetcher {
 public:
  Prefetcher() = default;
  Prefetcher(absl::Span<const float> range, int64_t portions)
      : next_(range.data()),
        lines_left_(CeilDiv(std::ssize(range), kFloatsPerLine)),
        lines_per_portion_(CeilDiv(lines_left_, std::max<int64_t>(portions, 1))) {}

  HWY_INLINE void FetchPortion() {
    const int64_t lines = std::min(lines_per_portion_, lines_left_);
    for (int64_t i = 0; i < lines; ++i) __builtin_prefetch(next_ + i * kFloatsPerLine, 0, 2);
    next_ += lines * kFloatsPerLine;
    lines_left_ -= lines;
  }

 private:
  const float* next_ = nullptr;
  int64_t lines_left_ = 0;
  int64_t lines_per_portion_ = 0;
};

// What a tile's function needs. It is one object in memory, so that the function need not hold any
// of it in registers while it sums.
struct TileJob {
  const Product<float>& product;
  const Epilogue& epilogue;
  Prefetcher prefetcher;
  // Whether the tile prefetches a portion for each cache line of a row of a.
  bool prefetches = false;
  int64_t row = 0;
  int64_t column = 0;

  template <typename T>
  Matrix<T> TileOf(const Matrix<T>& matrix) const {
    return {matrix.data + row * matrix.row_stride + column, matrix.row_stride};
  }
};

// The sums of one tile of c.
template <int kRows, int kVectors>
class Tile {
 public:
  HWY_INLINE Tile() {
#pragma GCC unroll 24
    for (Floats& sum : sums_) sum = Splat(0);
  }

  // Adds `count` terms to each sum, and moves `a` and `b` past those terms.
  HWY_INLINE void Accumulate(Matrix<const float>& a, Matrix<const float>& b, int64_t count) {
    for (; count > 0; --count, a.data += a.column_stride, b.data += b.row_stride) {
      Floats right[kVectors];
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(kFloats, b.data + v * kLanes);
      LARDER_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Floats left = Splat(a(r, 0));
        LARDER_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums_[r * kVectors + v] = hn::MulAdd(left, right[v], sums_[r * kVectors + v]);
        }
      }
    }
  }

  // Applies the epilogue and stores the tile, whose last vector has `last_count` columns.
  HWY_INLINE void Finish(const TileJob& job, int64_t last_count) {
    const Epilogue& epilogue = job.epilogue;
    if (epilogue.addend.data != nullptr) Combine<Sum>(job.TileOf(epilogue.addend), last_count);
    if (epilogue.relu) Relu();
    for (const EpilogueStep& step : epilogue.steps) {
      const Matrix<const float> operand = job.TileOf(step.operand);
      // clang-format off
      switch (step.op) {
        case EpilogueStep::Op::kAdd: Combine<Sum>(operand, last_count); break;
        case EpilogueStep::Op::kMultiply: Combine<Times>(operand, last_count); break;
        case EpilogueStep::Op::kScaleNegatives: Combine<ScaleNegatives>(operand, last_count); break;
        case EpilogueStep::Op::kRelu: Relu(); break;
      }
      // clang-format on
    }
    Matrix<float> c = job.TileOf(job.product.c);
    LARDER_UNROLL
    for (int r = 0; r < kRows; ++r, c.data += c.row_stride) {
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        StoreUpTo(sums_[r * kVectors + v], c.data + v * kLanes,
                  v + 1 < kVectors ? kLanes : last_count);
      }
    }
  }

 private:
  static HWY_INLINE Floats Sum(Floats y, Floats operand) { return hn::Add(y, operand); }
  static HWY_INLINE Floats Times(Floats y, Floats operand) { return hn::Mul(y, operand); }
  static HWY_INLINE Floats ScaleNegatives(Floats y, Floats operand) {
    return hn::MaskedMulOr(y, hn::Lt(y, Splat(0)), y, operand);
  }

  template <Floats (*kFunction)(Floats, Floats)>
  HWY_INLINE void Combine(Matrix<const float> operand, int64_t last_count) {
    LARDER_UNROLL
    for (int r = 0; r < kRows; ++r, operand.data += operand.row_stride) {
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Floats& sum = sums_[r * kVectors + v];
        sum = kFunction(
            sum, LoadUpTo(operand.data + v * kLanes, v + 1 < kVectors ? kLanes : last_count));
      }
    }
  }

  HWY_INLINE void Relu() {
#pragma GCC unroll 24
    for (Floats& sum : sums_) sum = ReluOrNan(sum);
  }

  Floats sums_[kRows * kVectors];
};

template <int kRows, int kVectors>
void MultiplyTile(TileJob& job) {
  Tile<kRows, kVectors> tile;
  Matrix<const float> a = job.product.a.From(job.row, 0);
  Matrix<const float> b = {job.product.b.data + job.column, job.product.b.row_stride};
  for (int64_t left = job.product.k; left > 0;) {
    int64_t count = left;
    if (job.prefetches) {
      count = std::min(left, kFloatsPerLine);
      job.prefetcher.FetchPortion();
    }
    tile.Accumulate(a, b, count);
    left -= count;
  }
  tile.Finish(job, job.product.n - job.column - (kVectors - 1) * kLanes);
}

using TileFunction = void (*)(TileJob&);

// Indexed by the tile's width in vectors, minus one. Tiles that would not fit in registers are
// never chosen.
template <int kRows, int... kIndices>
constexpr auto TilesWith(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array<TileFunction, kMaxVectors>{
      MultiplyTile<kRows, std::min(kIndices + 1, MaxVectorsFor(kRows))>...};
}
template <int kRows>
constexpr auto kTilesWith = TilesWith<kRows>(std::make_integer_sequence<int, kMaxVectors>());

constexpr std::array kTiles = {kTilesWith<1>, kTilesWith<2>, kTilesWith<3>,
                               kTilesWith<4>, kTilesWith<5>, kTilesWith<kMaxRows>};

// Starts to load what the tiles of `rows` rows will read and write when they finish.
void PrefetchEpilogue(const TileJob& job, int64_t rows) {
  const auto prefetch = [&](const float* matrix, int64_t row_stride) {
    if (row_stride == 0) return;
    for (int64_t row = job.row; row < job.row + rows; ++row) {
      for (int64_t column = 0; column < job.product.n; column += kFloatsPerLine) {
        __builtin_prefetch(matrix + row * row_stride + column, 0, 2);
      }
    }
  };
  prefetch(job.product.c.data, job.product.c.row_stride);
  for (const EpilogueStep& step : job.epilogue.steps) {
    prefetch(step.operand.data, step.operand.row_stride);
  }
}

// Also takes a b that is not packed, if its rows are contiguous and made of whole vectors.
void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue,
                    absl::Span<const float> upcoming) {
  const int64_t width = MaxVectorsFor(product.m) * kLanes;
  TileJob job = {.product = product, .epilogue = epilogue, .prefetches = !upcoming.empty()};
  if (job.prefetches) {
    job.prefetcher = {upcoming, CeilDiv(product.m, kMaxRows) * CeilDiv(product.n, width) *
                                    CeilDiv(product.k, kFloatsPerLine)};
  }
  if (product.n <= kLanes) {
    for (; product.m - job.row >= kNarrowTileRows; job.row += kNarrowTileRows) {
      MultiplyTile<kNarrowTileRows, 1>(job);
    }
  }
  while (job.row < product.m) {
    // The last two tiles share their rows evenly. A tile with few rows has too few independent sums
    // to hide the latency of a multiply-add.
    const int64_t left = product.m - job.row;
    const int64_t rows = left <= kMaxRows ? left : std::min<int64_t>(left / 2, kMaxRows);
    if (job.prefetches) PrefetchEpilogue(job, rows);
    for (job.column = 0; job.column < product.n; job.column += width) {
      const int64_t vectors = CeilDiv(std::min(product.n - job.column, width), kLanes);
      kTiles[rows - 1][vectors - 1](job);
    }
    job.row += rows;
  }
}

// Packs up to kLanes rows of up to kLanes contiguous columns.
template <int64_t kRowStride>
HWY_INLINE void PackSquare(int64_t k, int64_t n, const Matrix<const float>& b, float* panel) {
  Floats square[kLanes];
  LARDER_UNROLL
  for (int64_t j = 0; j < kLanes; ++j) square[j] = j < n ? LoadUpTo(&b(0, j), k) : Splat(0);
  TransposeSquare(square);
  LARDER_UNROLL
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < k) hn::StoreU(square[i], kFloats, panel + i * kRowStride);
  }
}

// As PackPanel, for any row stride.
template <int64_t kRowStride>
void Pack(int64_t k, int64_t n, const Matrix<const float>& source, float* panel) {
  const Matrix<const float> b = source;  // A copy, which no store to the panel can change.
  if (b.row_stride == 1 && b.column_stride != 1) {
    for (int64_t j = 0; j < n; j += kLanes) {
      for (int64_t i = 0; i < k; i += kLanes) {
        PackSquare<kRowStride>(k - i, n - j, b.From(i, j), panel + i * kRowStride + j);
      }
    }
    return;
  }
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = 0; j < n; j += kLanes) {
      hn::StoreU(LoadStrided(&b(i, j), b.column_stride, n - j), kFloats,
                 panel + i * kRowStride + j);
    }
  }
}

void PackPanel(int64_t k, int64_t n, const Matrix<const float>& b, float* panel) {
  Pack<kPanelWidth>(k, n, b, panel);
}

// A strip of b is as wide as a tile, and stays in the L1 cache for a band of rows of a. All strips
// stay in the L2 cache for all rows. The depth is the same for every product, so that cutting a
// product changes no bit.
constexpr int64_t kStripWidth = MaxVectorsFor(kMaxRows) * kLanes;
constexpr int64_t kDepth = kStripWidth == kPanelWidth ? 128 : 256;

// Too large for the stack of every caller.
struct PackingSpace {
  HWY_ALIGN float strips[kDepth * kWidestUnpacked];
  HWY_ALIGN float band[kRowUnit * kDepth];
};

// Packs b[k, n] into consecutive strips of k rows each.
void PackStrips(int64_t k, int64_t n, const Matrix<const float>& b, float* strips) {
  // Contiguous rows are read a few at a time, and whole, which lets the processor prefetch them.
  const int64_t rows = b.column_stride == 1 ? 4 : kDepth;
  for (int64_t i = 0; i < k; i += rows) {
    for (int64_t j = 0; j < n; j += kStripWidth) {
      Pack<kStripWidth>(std::min(rows, k - i), std::min(kStripWidth, n - j), b.From(i, j),
                        strips + j * k + i * kStripWidth);
    }
  }
}

void MultiplyUnpacked(const Product<float>& product) {
  thread_local const auto space = std::make_unique_for_overwrite<PackingSpace>();
  auto& [strips, band] = *space;
  const auto [m, k, n, a, b, c] = product;
  const bool packs_b =
      b.column_stride != 1 || n % kLanes != 0 || (m > kMaxRows && b.row_stride > kPanelWidth);
  // Read in place, each term of a transposed a would lie in another cache line, and with many
  // strides those lines would evict each other.
  const bool packs_a = a.row_stride == 1 && a.column_stride > kPanelWidth && n >= kPanelWidth;
  const int64_t width = packs_b ? kStripWidth : n;
  for (int64_t i = 0; i == 0 || i < k; i += kDepth) {
    Product<float> part = {.k = std::min(kDepth, k - i)};
    if (packs_b) PackStrips(part.k, n, b.From(i, 0), strips);
    for (int64_t row = 0; row < m; row += kRowUnit) {
      part.m = std::min(kRowUnit, m - row);
      part.a = a.From(row, i);
      if (packs_a) {
        Pack<kDepth>(part.m, part.k, part.a, band);
        part.a = {band, kDepth};
      }
      for (int64_t j = 0; j < n; j += width) {
        part.n = std::min(width, n - j);
        part.b = packs_b ? Matrix<const float>{strips + j * part.k, kStripWidth} : b.From(i, j);
        part.c = c.From(row, j);
        HWY_NAMESPACE::MultiplyPacked(
            part, {.addend = {i == 0 ? nullptr : part.c.data, c.row_stride}}, {});
      }
    }
  }
}

// Lane i of the result is the sum of the lanes of `vectors[i]`.
HWY_INLINE Floats SumEach(Floats (&vectors)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
  LARDER_UNROLL
  for (int64_t count = kLanes / 2; count > 0; count /= 2) {
    LARDER_UNROLL
    for (int64_t i = 0; i < count; ++i) {
      vectors[i] = hn::Add(hn::InterleaveWholeLower(kFloats, vectors[i], vectors[i + count]),
                           hn::InterleaveWholeUpper(kFloats, vectors[i], vectors[i + count]));
    }
  }
#endif
  return vectors[0];
}

// The dot products of `column` with the first kLanes rows of `a`.
HWY_INLINE Floats DotRows(const Matrix<const float>& a, const float* column, int64_t k) {
  Floats sums[kLanes];
  LARDER_UNROLL
  for (Floats& sum : sums) sum = Splat(0);
  ForEachVector(k, [&](int64_t i, int64_t count) HWY_ATTR {
    const Floats right = LoadUpTo(column + i, count);
    const float* left = a.data + i;
    LARDER_UNROLL
    for (Floats& sum : sums) {
      sum = hn::MulAdd(LoadUpTo(left, count), right, sum);
      left += a.row_stride;
    }
  });
  return SumEach(sums);
}

// Every lane of the result is the dot product.
HWY_INLINE Floats Dot(const float* a, const float* b, int64_t k) {
  Floats even = Splat(0);
  Floats odd = Splat(0);
  int64_t i = 0;
  for (; i + 2 * kLanes <= k; i += 2 * kLanes) {
    even = hn::MulAdd(hn::LoadU(kFloats, a + i), hn::LoadU(kFloats, b + i), even);
    odd = hn::MulAdd(hn::LoadU(kFloats, a + i + kLanes), hn::LoadU(kFloats, b + i + kLanes), odd);
  }
  for (; i < k; i += kLanes)
    even = hn::MulAdd(LoadUpTo(a + i, k - i), LoadUpTo(b + i, k - i), even);
  return hn::SumOfLanes(kFloats, hn::Add(even, odd));
}

void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue) {
  static_assert(kRowUnit % kLanes == 0);
  const auto [m, k, n, a, b, c] = product;
  const Matrix<const float> addend = epilogue.addend;
  const bool relu = epilogue.relu;
  int64_t row = 0;
  for (; row + kLanes <= m; row += kLanes) {
    for (int64_t j = 0; j < n; ++j) {
      Floats sums = DotRows(a.From(row, 0), b.From(0, j).data, k);
      if (addend.data != nullptr) {
        sums = hn::Add(sums, addend.row_stride == 0
                                 ? Splat(addend(0, j))
                                 : LoadStrided(&addend(row, j), addend.row_stride, kLanes));
      }
      StoreStrided(relu ? ReluOrNan(sums) : sums, &c(row, j), c.row_stride, kLanes);
    }
  }
  for (; row < m; ++row) {
    for (int64_t j = 0; j < n; ++j) {
      Floats sum = Dot(a.From(row, 0).data, b.From(0, j).data, k);
      if (addend.data != nullptr) sum = hn::Add(sum, Splat(addend(row, j)));
      c(row, j) = hn::GetLane(relu ? ReluOrNan(sum) : sum);
    }
  }
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {

HWY_EXPORT(PackPanel);
HWY_EXPORT(MultiplyPacked);
HWY_EXPORT(MultiplyUnpacked);
HWY_EXPORT(MultiplyByColumn);

void PackPanel(int64_t k, int64_t n, const Matrix<const float>& b, float* panel) {
  HWY_DYNAMIC_DISPATCH(PackPanel)(k, n, b, panel);
}

void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue,
                    absl::Span<const float> upcoming) {
  HWY_DYNAMIC_DISPATCH(MultiplyPacked)(product, epilogue, upcoming);
}

void MultiplyUnpacked(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyUnpacked)(product);
}

void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(MultiplyByColumn)(product, epilogue);
}

}  // namespace larder
#endif
