// The product is computed in blocks that suit the caches. A band of rows of x is multiplied by one
// slab of the weights after another, where a slab is a few hundred rows of one panel. The band and
// the slab stay in the second-level cache, and the next slab is prefetched meanwhile. The weights
// are therefore read from memory once for each band, and nothing waits for them.
//
// The order of each sum depends only on the weights' shape, so the way in which the work is divided
// among threads changes no result.

#include "device/cpu/compute/matmul/dense.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/matmul/dense_tail.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/matmul/packed_weights.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

constexpr int64_t kMaxSlabDepth = 512;
constexpr int64_t kMaxBandRows = 4 * kRowUnit;
// This many weights stay in the second-level cache without being prefetched.
constexpr int64_t kCachedWeights = 65536;
// Fewer rows read the weights as one stream, which the processor prefetches better by itself.
constexpr int64_t kMinPrefetchRows = 3;
// The most floats that one launch of a tail's map takes.
constexpr int64_t kMapBlockSize = kMaxBandRows * kPanelWidth;

// The length of the fewest equal parts of `count` that are at most `most` long, in whole units.
int64_t EvenPartOf(int64_t count, int64_t most, int64_t unit) {
  return CeilDiv(CeilDiv(count, std::max<int64_t>(CeilDiv(count, most), 1)), unit) * unit;
}

// One launch of a layer. Threads may compute different parts of it at the same time.
class DenseLaunch {
 public:
  DenseLaunch(const PackedWeights& weights, bool relu, const DenseTail& tail,
              absl::Span<const TensorView> inputs, const TensorView& output)
      : weights_(weights),
        relu_(relu),
        tail_(tail, inputs.subspan(1), /*may_be_epilogue=*/!weights.is_narrow()),
        x_{static_cast<const float*>(inputs[0].data), inputs[0].strides[0]},
        y_{static_cast<float*>(output.data), output.strides[0]},
        slab_depth_(weights.is_narrow() ? weights.k() : EvenPartOf(weights.k(), kMaxSlabDepth, 1)),
        prefetches_(weights.k() * weights.n() > kCachedWeights && !weights.is_narrow()) {}

  // The part starts at a multiple of kRowUnit rows, and at the start of a panel.
  absl::Status Compute(const OutputBlock& part) const {
    const int64_t band_rows = EvenPartOf(part.rows, MostBandRows(part), kRowUnit);
    OutputBlock band = part;
    for (const int64_t end = part.row + part.rows; band.row < end; band.row += band_rows) {
      band.rows = std::min(band_rows, end - band.row);
      // The sums of all slabs but the last ones gather in the output.
      int64_t depth = 0;
      for (; depth + slab_depth_ < weights_.k(); depth += slab_depth_) {
        Multiply(band, band, depth, y_.From(band.row, band.column));
      }
      if (tail_.is_epilogue()) {
        Multiply(band, band, depth, y_.From(band.row, band.column));
      } else {
        LARDER_RETURN_IF_ERROR(MultiplyAndMap(band, depth));
      }
    }
    return absl::OkStatus();
  }

 private:
  // Small weights stay in the cache anyway. A band is then about as large as the first-level cache,
  // unless it meets only one panel, which reads each of its rows once.
  int64_t MostBandRows(const OutputBlock& part) const {
    constexpr int64_t kSmallBandSize = 6144;
    if (prefetches_) return kMaxBandRows;
    if (tail_.is_epilogue() && part.columns <= kPanelWidth) return part.rows;
    const int64_t row_size = std::max(weights_.k(), tail_.is_epilogue() ? 1 : part.columns);
    return std::max<int64_t>(kSmallBandSize / row_size / kRowUnit, 1) * kRowUnit;
  }

  // Multiplies by the last slabs, and applies a tail that is not an epilogue.
  absl::Status MultiplyAndMap(const OutputBlock& band, int64_t depth) const {
    alignas(64) std::array<float, kMapBlockSize> memory;
    // A band is too tall for a whole panel only if it is so narrow that it fits anyway.
    const int64_t width =
        std::max<int64_t>(kMapBlockSize / band.rows / kPanelWidth, 1) * kPanelWidth;
    OutputBlock block = band;
    for (const int64_t end = band.column + band.columns; block.column < end;
         block.column += width) {
      block.columns = std::min(width, end - block.column);
      const Matrix<float> products = {memory.data(), block.columns};
      Multiply(band, block, depth, products);
      LARDER_RETURN_IF_ERROR(tail_.Map(block, products, y_.From(block.row, block.column)));
    }
    return absl::OkStatus();
  }

  // Multiplies some panels of a band by the slabs that start at row `depth` of the weights. `to`
  // starts at the block's first element.
  void Multiply(const OutputBlock& band, const OutputBlock& block, int64_t depth,
                const Matrix<float>& to) const {
    const int64_t k = std::min(slab_depth_, weights_.k() - depth);
    const bool is_last = depth + k == weights_.k();
    const bool applies_tail = is_last && tail_.is_epilogue();
    for (int64_t j = 0; j < block.columns; j += kPanelWidth) {
      const int64_t column = block.column + j;
      absl::Span<const float> upcoming = SlabAfter(band, depth, column);
      for (int64_t i = 0; i < block.rows;) {
        const int64_t row = block.row + i;
        const int64_t left = block.rows - i;
        const Product<float> product = {applies_tail ? tail_.EvenRowsFrom(row, left) : left,
                                        k,
                                        std::min(block.columns - j, kPanelWidth),
                                        x_.From(row, depth),
                                        weights_.From(depth, column),
                                        to.From(i, j)};
        const auto steps = applies_tail ? tail_.StepsAt(row, column) : DenseTail::Bound::Steps();
        const Epilogue epilogue = {
            .addend = depth == 0 ? weights_.BiasFrom(column)
                                 : Matrix<const float>{&y_(row, column), y_.row_stride},
            .relu = is_last && relu_,
            .steps = steps};
        if (weights_.is_narrow()) {
          MultiplyByColumn(product, epilogue);
        } else {
          const size_t share =
              product.m == left ? upcoming.size() : upcoming.size() / left * product.m;
          MultiplyPacked(product, epilogue, upcoming.first(share));
          upcoming.remove_prefix(share);
        }
        i += product.m;
      }
    }
  }

  // The slab that is needed after the one at (`depth`, `column`), if it is worth prefetching. The
  // next band starts again with the first slab.
  absl::Span<const float> SlabAfter(const OutputBlock& band, int64_t depth, int64_t column) const {
    if (!prefetches_ || band.rows < kMinPrefetchRows) return {};
    column += kPanelWidth;
    if (column >= band.column + band.columns) {
      column = band.column;
      depth += slab_depth_;
    }
    if (depth >= weights_.k()) depth = 0;
    const int64_t size = std::min(slab_depth_, weights_.k() - depth) * kPanelWidth;
    return {weights_.From(depth, column).data, static_cast<size_t>(size)};
  }

  const PackedWeights& weights_;
  const bool relu_;
  const DenseTail::Bound tail_;
  const Matrix<const float> x_;
  const Matrix<float> y_;
  const int64_t slab_depth_;
  const bool prefetches_;
};

class DenseKernel final : public CpuKernel {
 public:
  DenseKernel(const DenseSpec& spec, PackedWeights weights, ThreadPool& pool)
      : CpuKernel(pool), relu_(spec.relu), weights_(std::move(weights)), tail_(spec.tail, pool) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    const DenseLaunch launch(weights_, relu_, tail_, inputs, output);
    const int64_t m = output.sizes[0];
    const int64_t n = output.sizes[1];
    if (pool().size() == 1) return launch.Compute({.rows = m, .columns = n});

    const OutputBlock size = ChoosePart(m, n, pool().size());
    const int64_t row_parts = CeilDiv(m, size.rows);
    // Every weight is at least read, and a narrow panel takes as long as a whole vector.
    const int64_t multiplies = std::max(size.rows, kMultipliesPerCost) * (weights_.k() + 1) *
                               std::max(size.columns, kMultipliesPerCost);
    return TryRanges(
        pool(), row_parts * CeilDiv(n, size.columns), multiplies / kMultipliesPerCost,
        [&](int64_t begin, int64_t end) {
          for (int64_t part = begin; part < end; ++part) {
            const int64_t row = part % row_parts * size.rows;
            const int64_t column = part / row_parts * size.columns;
            LARDER_RETURN_IF_ERROR(launch.Compute(
                {row, std::min(m - row, size.rows), column, std::min(n - column, size.columns)}));
          }
          return absl::OkStatus();
        });
  }

  // The size of the parts into which `threads` threads divide the output so as to end soonest. With
  // few rows the threads divide the columns. Each thread then reads only its own weights, and may
  // find them in its own cache at the next launch.
  static OutputBlock ChoosePart(int64_t m, int64_t n, int64_t threads) {
    // Fetching one float from outside the core takes about as long as this many multiply-adds.
    constexpr int64_t kFetchCost = 8;
    const auto time_of = [](const OutputBlock& part) {
      return part.rows * part.columns + kFetchCost * (part.rows + part.columns);
    };
    OutputBlock best = {.rows = m, .columns = n};
    for (int64_t across = 1; across <= std::min(threads, CeilDiv(n, kPanelWidth)); ++across) {
      const OutputBlock part = {
          .rows = std::min(m, CeilDiv(m, threads / across * kRowUnit) * kRowUnit),
          .columns = std::min(n, CeilDiv(n, across * kPanelWidth) * kPanelWidth)};
      if (time_of(part) < time_of(best)) best = part;
    }
    return best;
  }

  const bool relu_;
  const PackedWeights weights_;
  const DenseTail tail_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> MakeDenseKernel(const DenseSpec& spec,
                                                        absl::Span<const TensorView> constants,
                                                        ThreadPool& pool) {
  LARDER_ASSIGN_OR_RETURN(PackedWeights weights, PackedWeights::Pack(constants));
  return std::make_unique<DenseKernel>(spec, std::move(weights), pool);
}

}  // namespace larder
