#include "device/cpu/compute/row_product/quantized_matrix.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

#define LARDER_USES_INTEGER_PRODUCTS
#include "device/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/cpu/compute/row_product/quantized_matrix.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
// Must follow foreach_target.h.
#include "device/cpu/simd_inl.h"

HWY_BEFORE_NAMESPACE();
namespace larder::HWY_NAMESPACE {
namespace {

using IntTag = hn::RebindToSigned<FloatTag>;
using Ints = hn::Vec<IntTag>;
using ByteTag = hn::Repartition<uint8_t, FloatTag>;
using SignedByteTag = hn::Repartition<int8_t, FloatTag>;

constexpr IntTag kInts;
constexpr bool kHasQuadProducts = HWY_TARGET <= HWY_AVX3_DL;
constexpr int kRowLimit = 127;
// Without VNNI, two products are summed in 16 bits, and 2 * 255 * 64 just fits.
constexpr int kQueryLimit = kHasQuadProducts ? 127 : 64;
// The instructions multiply a signed byte by an unsigned one, so q is stored with this added.
constexpr int kRowOffset = 128;

constexpr int64_t kQuad = 4;
constexpr int kVectorsAtOnce = kLanes == 16 ? 4 : 2;
constexpr int kQueriesAtOnce = 4;
// A block is a series of panels, each of which is laid out in the order in which it is read: s for
// each of its rows, |q|_2 for each, and then the first four bytes of each, the next four, and so
// on.
constexpr int64_t kPanelRows = kVectorsAtOnce * kLanes;
constexpr int64_t kPanelLineBytes = kPanelRows * kQuad;

int64_t PanelBytes(int64_t depth) { return (2 + CeilDiv(depth, kQuad)) * kPanelLineBytes; }

// The step between integers. Within these limits no product overflows, and what underflows is far
// smaller than the bound's margin. A NaN makes every bound NaN.
float ScaleOf(const float* values, int64_t count, int limit) {
  constexpr float kSmallest = 0x1p-40F;
  constexpr float kLargest = 0x1p40F;
  Floats most = Splat(kSmallest);
  ForEachVector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    most = MaxOrNan(most, hn::Abs(LoadUpTo(values + i, lanes)));
  });
  if (!hn::AllTrue(kFloats, hn::Le(most, Splat(kLargest)))) return NAN;
  return hn::ReduceMax(kFloats, most) / static_cast<float>(limit);
}

// Writes the row into its place in a panel, which starts `place` bytes into each of the lines.
void QuantizeRow(const float* row, int64_t depth, std::byte* place) {
  const hn::Rebind<uint8_t, FloatTag> narrow;
  const float scale = ScaleOf(row, depth, kRowLimit);
  const Floats reciprocal = Splat(1 / scale);
  Floats squares = Splat(0);
  ForEachVector(depth, [&](int64_t i, int64_t count) HWY_ATTR {
    const Ints q = hn::NearestInt(hn::Mul(LoadUpTo(row + i, count), reciprocal));
    squares = hn::MulAdd(hn::ConvertTo(kFloats, q), hn::ConvertTo(kFloats, q), squares);
    uint8_t bytes[kLanes];
    hn::StoreU(hn::DemoteTo(narrow, hn::Add(q, hn::Set(kInts, kRowOffset))), narrow, bytes);
    for (int64_t j = 0; j < count; j += kQuad)
      std::memcpy(place + (2 + (i + j) / kQuad) * kPanelLineBytes, bytes + j, kQuad);
  });
  const float norm = std::sqrt(hn::ReduceSum(kFloats, squares));
  std::memcpy(place, &scale, sizeof(scale));
  std::memcpy(place + kPanelLineBytes, &norm, sizeof(norm));
}

// A short block is filled with copies of its last row.
void QuantizeBlock(const Matrix<const float>& matrix, int64_t rows, const ColumnNorms& columns,
                   std::byte* block) {
  const int64_t depth = std::ssize(columns.means);
  std::vector<float> normalized(depth);
  for (int64_t row = 0; row < QuantizedMatrix::kBlockRows; ++row) {
    const float* const values = &matrix(std::min(row, rows - 1), 0);
    ForEachVector(depth, [&](int64_t i, int64_t count) HWY_ATTR {
      const Floats centered =
          hn::Sub(LoadUpTo(values + i, count), LoadUpTo(&columns.means[i], count));
      StoreUpTo(hn::Div(centered, LoadUpTo(&columns.spreads[i], count)), &normalized[i], count);
    });
    QuantizeRow(normalized.data(), depth,
                block + row / kPanelRows * PanelBytes(depth) + row % kPanelRows * kQuad);
  }
}

QuantizedQuery QuantizeQuery(const float* values, const ColumnNorms& columns,
                             QuantizedQuery::Bound bound) {
  const int64_t depth = std::ssize(columns.means);
  std::vector<float> query(depth);
  double offset = 0;
  double absolute_offset = 0;
  for (int64_t i = 0; i < depth; ++i) {
    query[i] = values[i] * columns.spreads[i];
    const double term = static_cast<double>(values[i]) * columns.means[i];
    offset += term;
    absolute_offset += std::abs(term);
  }
  QuantizedQuery result = {.values = std::vector<int8_t>(RoundUp(depth, kQuad)),
                           .scale = ScaleOf(query.data(), depth, kQueryLimit)};
  if (std::isnan(result.scale)) return result;
  const double step = result.scale;
  double absolute_sum = 0;
  double squared_errors = 0;
  for (int64_t i = 0; i < depth; ++i) {
    const double p = std::nearbyint(query[i] / step);
    result.values[i] = static_cast<int8_t>(p);
    result.sum += result.values[i];
    absolute_sum += std::abs(query[i]);
    squared_errors += (query[i] - step * p) * (query[i] - step * p);
  }
  // Each rounding, in the float32 product or in this file, is worth at most 2^-23 of the largest
  // product that the query can have, and there are fewer than 2 * (depth + 16) of them.
  const double rounding = static_cast<double>(depth + 16) * 0x1p-22;
  constexpr double kMargin = 1.001;
  const double margin = bound == QuantizedQuery::Bound::kUpper ? kMargin : -kMargin;
  result.error_per_norm = static_cast<float>(margin * std::sqrt(squared_errors));
  result.error = static_cast<float>(margin * (absolute_sum * (0.5 + kRowLimit * rounding) + step));
  result.offset = static_cast<float>(offset + margin * rounding * absolute_offset);
  return result;
}

// Adds to each lane the four products of its bytes.
HWY_INLINE Ints AddQuadProducts(hn::Vec<ByteTag> rows, hn::Vec<SignedByteTag> query, Ints sums) {
  if constexpr (kHasQuadProducts) {
    return hn::SumOfMulQuadAccumulate(kInts, rows, query, sums);
  } else {
    const hn::Repartition<int16_t, FloatTag> halves;
    const auto pairs = hn::SatWidenMulPairwiseAdd(halves, rows, query);
    return hn::Add(sums, hn::WidenMulPairwiseAdd(kInts, pairs, hn::Set(halves, 1)));
  }
}

template <int kQueries>
void BoundPanel(const std::byte* panel, const QuantizedQuery* queries, float* bounds) {
  // The processor's own prefetcher stops at each page's end. The address need not be valid memory,
  // so it is not computed as a pointer.
  constexpr uintptr_t kPrefetchBytes = 4096;
  const auto line = [&](int64_t index, int vector) HWY_ATTR {
    const std::byte* const from = panel + index * kPanelLineBytes + vector * kLanes * kQuad;
    hwy::Prefetch(
        reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(from) + kPrefetchBytes));
    return hn::Load(ByteTag(), reinterpret_cast<const uint8_t*>(from));
  };
  Ints sums[kQueries][kVectorsAtOnce];
  LARDER_UNROLL
  for (int i = 0; i < kQueries; ++i) {
    LARDER_UNROLL
    for (int j = 0; j < kVectorsAtOnce; ++j)
      sums[i][j] = hn::Set(kInts, -kRowOffset * queries[i].sum);
  }
  const int64_t quads = std::ssize(queries[0].values) / kQuad;
  for (int64_t quad = 0; quad < quads; ++quad) {
    hn::Vec<ByteTag> rows[kVectorsAtOnce];
    LARDER_UNROLL
    for (int j = 0; j < kVectorsAtOnce; ++j) rows[j] = line(2 + quad, j);
    LARDER_UNROLL
    for (int i = 0; i < kQueries; ++i) {
      int32_t four = 0;
      std::memcpy(&four, queries[i].values.data() + quad * kQuad, sizeof(four));
      const auto query = hn::BitCast(SignedByteTag(), hn::Set(kInts, four));
      LARDER_UNROLL
      for (int j = 0; j < kVectorsAtOnce; ++j)
        sums[i][j] = AddQuadProducts(rows[j], query, sums[i][j]);
    }
  }
  LARDER_UNROLL
  for (int j = 0; j < kVectorsAtOnce; ++j) {
    const Floats scales = hn::BitCast(kFloats, line(0, j));
    const Floats norms = hn::BitCast(kFloats, line(1, j));
    LARDER_UNROLL
    for (int i = 0; i < kQueries; ++i) {
      const QuantizedQuery& query = queries[i];
      const Floats error = hn::MulAdd(norms, Splat(query.error_per_norm), Splat(query.error));
      const Floats steps =
          hn::MulAdd(hn::ConvertTo(kFloats, sums[i][j]), Splat(query.scale), error);
      hn::StoreU(hn::MulAdd(steps, scales, Splat(query.offset)), kFloats,
                 bounds + i * QuantizedMatrix::kBlockRows + j * kLanes);
    }
  }
}

void BoundBlock(const std::byte* block, int64_t depth, absl::Span<const QuantizedQuery> queries,
                float* bounds) {
  for (int64_t row = 0; row < QuantizedMatrix::kBlockRows; row += kPanelRows) {
    const std::byte* const panel = block + row / kPanelRows * PanelBytes(depth);
    for (size_t query = 0; query < queries.size();) {
      const bool has_several = queries.size() - query >= kQueriesAtOnce;
      const auto bound = has_several ? BoundPanel<kQueriesAtOnce> : BoundPanel<1>;
      bound(panel, &queries[query], bounds + query * QuantizedMatrix::kBlockRows + row);
      query += has_several ? kQueriesAtOnce : 1;
    }
  }
}

}  // namespace
}  // namespace larder::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace larder {
namespace {

// Each row has four bytes for s, four for |q|_2, and q padded to a multiple of four.
int64_t BlockBytes(int64_t depth) {
  return QuantizedMatrix::kBlockRows * 4 * (2 + CeilDiv(depth, int64_t{4}));
}

// Any norms give true bounds, so a sample of the rows will do. The limits keep products from
// overflowing.
ColumnNorms EstimateNorms(const Matrix<const float>& matrix, int64_t rows, int64_t depth) {
  constexpr int64_t kSampleRows = 512;
  constexpr double kLargestValue = 0x1p40;
  constexpr double kLargestSpread = 0x1p20;
  const int64_t count = std::min(rows, kSampleRows);
  ColumnNorms norms;
  for (int64_t column = 0; column < depth; ++column) {
    double mean = 0;
    double mean_square = 0;
    for (int64_t i = 0; i < count; ++i) {
      const double value = matrix(i * rows / count, column);
      if (!(std::abs(value) < kLargestValue)) continue;
      mean += value / static_cast<double>(count);
      mean_square += value * value / static_cast<double>(count);
    }
    const double spread = std::clamp(std::sqrt(std::max(mean_square - mean * mean, 0.0)),
                                     1 / kLargestSpread, kLargestSpread);
    norms.means.push_back(static_cast<float>(mean));
    norms.spreads.push_back(static_cast<float>(std::exp2(std::round(std::log2(spread)))));
  }
  return norms;
}

}  // namespace

HWY_EXPORT(QuantizeBlock);
HWY_EXPORT(QuantizeQuery);
HWY_EXPORT(BoundBlock);

QuantizedQuery QuantizedMatrix::Quantize(const float* query, QuantizedQuery::Bound bound) const {
  return HWY_DYNAMIC_DISPATCH(QuantizeQuery)(query, columns_, bound);
}

absl::StatusOr<QuantizedMatrix> QuantizedMatrix::Create(const Matrix<const float>& matrix,
                                                        int64_t rows, int64_t depth,
                                                        ThreadPool& pool) {
  QuantizedMatrix result;
  result.depth_ = depth;
  result.columns_ = EstimateNorms(matrix, rows, depth);
  const int64_t blocks = CeilDiv(rows, kBlockRows);
  LARDER_ASSIGN_OR_RETURN(result.memory_, AllocateHostMemory(blocks * BlockBytes(depth)));
  ForRanges(pool, blocks, kBlockRows * depth, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      HWY_DYNAMIC_DISPATCH(QuantizeBlock)(matrix.From(block * kBlockRows, 0),
                                          rows - block * kBlockRows, result.columns_,
                                          result.memory_.data() + block * BlockBytes(depth));
    }
  });
  return result;
}

void QuantizedMatrix::BoundProducts(int64_t block, absl::Span<const QuantizedQuery> queries,
                                    float* bounds) const {
  HWY_DYNAMIC_DISPATCH(BoundBlock)(memory_.data() + block * BlockBytes(depth_), depth_, queries,
                                   bounds);
}

}  // namespace larder
#endif
