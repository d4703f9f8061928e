#include "device/cpu/compute/matmul/gemm.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/matmul/gemm.cc"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

// A tile of the result lives in registers: 24 of AVX-512's 32, and elsewhere 12 of 16.
constexpr int kMaxRows = 6;
constexpr int kMaxVectors = 4;
constexpr int MaxVectorsFor(int64_t rows) { return kLanes == 16 || rows <= 2 ? kMaxVectors : 2; }

// Computes the tile of c at (`row`, `column`), whose last vector may be cut short by c's edge.
template <int kRows, int kVectors>
void MultiplyTile(const Product<float>& product, const Epilogue& epilogue, int64_t row,
                  int64_t column) {
  Floats sums[kRows * kVectors];
#pragma GCC unroll 24
  for (Floats& sum : sums) sum = Splat(0);

  const Matrix<const float> a = product.a.From(row, 0);
  const float* b = product.b.data + column;
  const int64_t b_stride = product.b.row_stride;
  for (int64_t i = 0, k = product.k; i < k; ++i) {
    Floats right[kVectors];
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) right[v] = hn::LoadU(kFloats, b + i * b_stride + v * kLanes);
    LARDER_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats left = Splat(a(r, i));
      LARDER_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r * kVectors + v] = hn::MulAdd(left, right[v], sums[r * kVectors + v]);
      }
    }
  }

  const int64_t last_count = product.n - column - (kVectors - 1) * kLanes;
  const Matrix<float> c = {&product.c(row, column), product.c.row_stride};
  const auto [addend, relu] = epilogue;
  LARDER_UNROLL
  for (int r = 0; r < kRows; ++r) {
    LARDER_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const int64_t count = v + 1 < kVectors ? kLanes : last_count;
      Floats sum = sums[r * kVectors + v];
      if (addend.data != nullptr) {
        const float* from = addend.data + (row + r) * addend.row_stride + column + v * kLanes;
        sum = hn::Add(sum, LoadUpTo(from, count));
      }
      StoreUpTo(relu ? ReluOrNan(sum) : sum, &c(r, v * kLanes), count);
    }
  }
}

using Tile = void (*)(const Product<float>&, const Epilogue&, int64_t, int64_t);

// Indexed by the tile's width in vectors, minus one. Tiles that would not fit in registers are
// never chosen.
template <int kRows>
constexpr std::array<Tile, kMaxVectors> kTilesWith = {
    MultiplyTile<kRows, 1>, MultiplyTile<kRows, 2>,
    MultiplyTile<kRows, std::min(3, MaxVectorsFor(kRows))>,
    MultiplyTile<kRows, MaxVectorsFor(kRows)>};

constexpr std::array kTiles = {kTilesWith<1>, kTilesWith<2>, kTilesWith<3>,
                               kTilesWith<4>, kTilesWith<5>, kTilesWith<kMaxRows>};

// Also takes a b that is not packed, if its rows are contiguous and made of whole vectors.
void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue) {
  const int64_t width = MaxVectorsFor(product.m) * kLanes;
  for (int64_t column = 0; column < product.n; column += width) {
    const int64_t vectors = (std::min(product.n - column, width) + kLanes - 1) / kLanes;
    for (int64_t row = 0; row < product.m;) {
      // The last two tiles share their rows evenly. A tile with few rows has too few independent
      // sums to hide the latency of a multiply-add.
      const int64_t left = product.m - row;
      const int64_t rows = left <= kMaxRows ? left : std::min<int64_t>(left / 2, kMaxRows);
      kTiles[rows - 1][vectors - 1](product, epilogue, row, column);
      row += rows;
    }
  }
}

// Transposes by interleaving the square's upper and lower half, log2(kLanes) times.
HWY_INLINE void Transpose(Floats (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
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

// Packs up to kLanes rows of up to kLanes contiguous columns.
HWY_INLINE void PackSquare(int64_t k, int64_t n, const Matrix<const float>& b, float* panel) {
  Floats square[kLanes];
  LARDER_UNROLL
  for (int64_t j = 0; j < kLanes; ++j) square[j] = j < n ? LoadUpTo(&b(0, j), k) : Splat(0);
  Transpose(square);
  LARDER_UNROLL
  for (int64_t i = 0; i < kLanes; ++i) {
    if (i < k) hn::StoreU(square[i], kFloats, panel + i * kPanelWidth);
  }
}

void PackPanel(int64_t k, int64_t n, const Matrix<const float>& source, float* panel) {
  const Matrix<const float> b = source;  // A copy, which no store to the panel can change.
  if (b.row_stride == 1 && b.column_stride != 1) {
    for (int64_t j = 0; j < n; j += kLanes) {
      for (int64_t i = 0; i < k; i += kLanes) {
        PackSquare(k - i, n - j, b.From(i, j), panel + i * kPanelWidth + j);
      }
    }
    return;
  }
  for (int64_t i = 0; i < k; ++i) {
    for (int64_t j = 0; j < n; j += kLanes) {
      hn::StoreU(LoadStrided(&b(i, j), b.column_stride, n - j), kFloats,
                 panel + i * kPanelWidth + j);
    }
  }
}

void MultiplyUnpacked(const Product<float>& product) {
  // This many rows of b stay in the L1 cache while all rows of a are multiplied by them.
  constexpr int64_t kDepth = 128;
  // This many rows of a stay in the L2 cache while they are multiplied by the panel's columns.
  constexpr int64_t kBandRows = 96;
  const Matrix<const float>& b = product.b;
  const bool needs_no_packing = b.column_stride == 1 && product.n % kLanes == 0 &&
                                (product.m <= kMaxRows || b.row_stride <= kPanelWidth);
  HWY_ALIGN float panel[kDepth * kPanelWidth];
  Product<float> part = product;
  for (int64_t i = 0; i == 0 || i < product.k; i += kDepth) {
    part.k = std::min(kDepth, product.k - i);
    part.b = b.From(i, 0);
    if (!needs_no_packing) {
      HWY_NAMESPACE::PackPanel(part.k, part.n, part.b, panel);
      part.b = {panel, kPanelWidth};
    }
    for (int64_t row = 0; row < product.m; row += kBandRows) {
      part.m = std::min(kBandRows, product.m - row);
      part.a = product.a.From(row, i);
      part.c = product.c.From(row, 0);
      HWY_NAMESPACE::MultiplyPacked(
          part, {.addend = {i == 0 ? nullptr : part.c.data, part.c.row_stride}});
    }
  }
}

void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue) {
  const float* b = product.b.data;
  const int64_t k = product.k;
  for (int64_t row = 0; row < product.m; ++row) {
    const float* a = product.a.From(row, 0).data;
    Floats even = Splat(0);
    Floats odd = Splat(0);
    int64_t i = 0;
    for (; i + 2 * kLanes <= k; i += 2 * kLanes) {
      even = hn::MulAdd(hn::LoadU(kFloats, a + i), hn::LoadU(kFloats, b + i), even);
      odd = hn::MulAdd(hn::LoadU(kFloats, a + i + kLanes), hn::LoadU(kFloats, b + i + kLanes), odd);
    }
    for (; i < k; i += kLanes)
      even = hn::MulAdd(LoadUpTo(a + i, k - i), LoadUpTo(b + i, k - i), even);
    Floats sum = hn::SumOfLanes(kFloats, hn::Add(even, odd));
    if (epilogue.addend.data != nullptr) sum = hn::Add(sum, Splat(epilogue.addend(row, 0)));
    product.c(row, 0) = hn::GetLane(epilogue.relu ? ReluOrNan(sum) : sum);
  }
}

void ApplyRelu(int64_t rows, int64_t columns, const Matrix<float>& matrix) {
  for (int64_t row = 0; row < rows; ++row) {
    float* values = &matrix(row, 0);
    ForEachVector(columns, [=](int64_t i, int64_t count) HWY_ATTR {
      StoreUpTo(ReluOrNan(LoadUpTo(values + i, count)), values + i, count);
    });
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
HWY_EXPORT(ApplyRelu);

void PackPanel(int64_t k, int64_t n, const Matrix<const float>& b, float* panel) {
  HWY_DYNAMIC_DISPATCH(PackPanel)(k, n, b, panel);
}

void MultiplyPacked(const Product<float>& product, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(MultiplyPacked)(product, epilogue);
}

void MultiplyUnpacked(const Product<float>& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyUnpacked)(product);
}

void MultiplyByColumn(const Product<float>& product, const Epilogue& epilogue) {
  HWY_DYNAMIC_DISPATCH(MultiplyByColumn)(product, epilogue);
}

void ApplyRelu(int64_t rows, int64_t columns, const Matrix<float>& matrix) {
  HWY_DYNAMIC_DISPATCH(ApplyRelu)(rows, columns, matrix);
}

}  // namespace larder
#endif
