// A band of rows of x is rounded once, and then multiplied by one panel of the weights after
// another. Each panel's sums become the layer's values, and go through its tail, while they are
// still in the cache.

#include "device/cpu/compute/low_precision/low_precision_dense.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/low_precision/conversion_loops.h"
#include "device/cpu/compute/low_precision/rounded_weights.h"
#include "device/cpu/compute/matmul/dense.h"
#include "device/cpu/compute/matmul/dense_tail.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"
#include "device/float_conversion.h"

namespace larder {
namespace {

constexpr int64_t kMostRoundedBandRows = 192;

// The memory in which a thread works on a band. It grows to suit the largest layer, and is kept.
class BandMemory {
 public:
  absl::Status Reserve(size_t input_bytes, size_t sum_bytes, int64_t rows) {
    sums_offset_ = RoundUp(input_bytes, 64);
    scales_.resize(rows);
    if (sums_offset_ + sum_bytes <= size_) return absl::OkStatus();
    LARDER_ASSIGN_OR_RETURN(buffer_, AllocateHostMemory(sums_offset_ + sum_bytes));
    size_ = sums_offset_ + sum_bytes;
    return absl::OkStatus();
  }

  std::byte* inputs() const { return static_cast<std::byte*>(buffer_.data()); }
  void* sums() const { return inputs() + sums_offset_; }
  RowScale& scale(int64_t row) { return scales_[row]; }

 private:
  Buffer buffer_;
  size_t size_ = 0;
  size_t sums_offset_ = 0;
  std::vector<RowScale> scales_;
};

class LowPrecisionDenseKernel final : public CpuKernel {
 public:
  LowPrecisionDenseKernel(const DenseSpec& spec, RoundedWeights weights, ThreadPool& pool)
      : CpuKernel(pool), relu_(spec.relu), weights_(std::move(weights)), tail_(spec.tail, pool) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    const DenseTail::Bound tail(tail_, inputs.subspan(1), /*may_be_epilogue=*/false);
    const Matrix<const float> x = {static_cast<const float*>(inputs[0].data), inputs[0].strides[0]};
    const Matrix<float> y = {static_cast<float*>(output.data), output.strides[0]};
    const int64_t m = output.sizes[0];
    const int64_t n = output.sizes[1];
    const int64_t band_rows = OneDnnProduct::PadRows(CeilDiv(m, CeilDiv(m, kMostRoundedBandRows)));
    const int64_t panels = std::ssize(weights_.panels);
    // The work is a list of the bands' panels, so threads that share a band each round it.
    const int64_t cost = std::max(band_rows, kMultipliesPerCost) * weights_.depth *
                         weights_.panel_width / kMultipliesPerCost;
    const int64_t count = CeilDiv(m, band_rows) * panels;
    const int64_t shares = std::min<int64_t>(pool().size(), count);
    return TryRanges(pool(), shares, cost * (count / shares), [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * count / shares; at < end * count / shares;) {
        const int64_t row = at / panels * band_rows;
        const int64_t column = at % panels * weights_.panel_width;
        const int64_t taken = std::min(panels - at % panels, end * count / shares - at);
        LARDER_RETURN_IF_ERROR(ComputeBand({row, std::min(band_rows, m - row), column,
                                            std::min(taken * weights_.panel_width, n - column)},
                                           x, tail, y));
        at += taken;
      }
      return absl::OkStatus();
    });
  }

  absl::Status ComputeBand(const OutputBlock& band, const Matrix<const float>& x,
                           const DenseTail::Bound& tail, const Matrix<float>& y) const {
    thread_local BandMemory memory;
    const int64_t padded_rows = OneDnnProduct::PadRows(band.rows);
    const size_t row_size = weights_.depth * SizeOf(weights_.type);
    LARDER_RETURN_IF_ERROR(memory.Reserve(
        padded_rows * row_size, padded_rows * weights_.panel_width * sizeof(float), band.rows));
    for (int64_t i = 0; i < band.rows; ++i)
      memory.scale(i) = RoundRow(&x(band.row + i, 0), memory.inputs() + i * row_size);
    std::fill_n(memory.inputs() + band.rows * row_size, (padded_rows - band.rows) * row_size,
                std::byte{0});

    OutputBlock block = band;
    for (const int64_t end = band.column + band.columns; block.column < end;
         block.column += block.columns) {
      block.columns = std::min(weights_.panel_width, end - block.column);
      LARDER_RETURN_IF_ERROR(weights_.panels[block.column / weights_.panel_width]->Multiply(
          padded_rows, memory.inputs(), memory.sums()));
      const Matrix<float> results = y.From(block.row, block.column);
      // An epilogue can only be an empty tail here.
      if (tail.is_epilogue()) {
        Finish(block, memory, results);
        continue;
      }
      const Matrix<float> in_place = {static_cast<float*>(memory.sums()), block.columns};
      Finish(block, memory, in_place);
      LARDER_RETURN_IF_ERROR(tail.Map(block, in_place, results));
    }
    return absl::OkStatus();
  }

  RowScale RoundRow(const float* values, std::byte* to) const {
    if (weights_.type == DType::kInt8)
      return QuantizeRowToBytes(values, weights_.depth, reinterpret_cast<uint8_t*>(to));
    if (weights_.type == DType::kBfloat16) {
      RoundRowToBfloat16(values, weights_.depth, reinterpret_cast<uint16_t*>(to));
      return {};
    }
    thread_local std::vector<uint16_t> bits;
    bits.resize(weights_.depth);
    RoundRowToBfloat16(values, weights_.depth, bits.data());
    ConvertFloats(DType::kBfloat16, bits.data(), DType::kFloat32, to, bits.size());
    return {};
  }

  void Finish(const OutputBlock& block, BandMemory& memory, const Matrix<float>& to) const {
    ColumnTerms terms = {.bias = &weights_.bias[block.column], .relu = relu_};
    if (weights_.type != DType::kInt8) {
      const auto* sums = static_cast<const float*>(memory.sums());
      for (int64_t i = 0; i < block.rows; ++i)
        FinishFloatSums(sums + i * block.columns, terms, block.columns, &to(i, 0));
      return;
    }
    terms.scales = &weights_.scales[block.column];
    terms.code_sums = &weights_.code_sums[block.column];
    const auto* sums = static_cast<const int32_t*>(memory.sums());
    for (int64_t i = 0; i < block.rows; ++i)
      FinishIntegerSums(sums + i * block.columns, memory.scale(i), terms, block.columns, &to(i, 0));
  }

  const bool relu_;
  const RoundedWeights weights_;
  const DenseTail tail_;
};

}  // namespace

bool CpuGainsFrom(Precision precision) {
  const ProductInstructions instructions = FindProductInstructions();
  return precision == Precision::kInt8 ? instructions.avx2
                                       : precision == Precision::kBfloat16 && instructions.bfloat16;
}

absl::StatusOr<std::unique_ptr<Kernel>> MakeLowPrecisionDenseKernel(
    const DenseSpec& spec, absl::Span<const TensorView> constants, ThreadPool& pool) {
  // A deeper sum of products of bytes could overflow 32 bits.
  constexpr int64_t kDeepestInt8Sum = 65536;
  if (constants[0].element_count() > 0 &&
      (spec.precision != Precision::kInt8 || constants[0].sizes[0] <= kDeepestInt8Sum)) {
    absl::StatusOr<RoundedWeights> weights = RoundedWeights::Make(spec.precision, constants);
    if (weights.ok())
      return std::make_unique<LowPrecisionDenseKernel>(spec, *std::move(weights), pool);
    if (!absl::IsUnimplemented(weights.status())) return weights.status();
  }
  return MakeDenseKernel(spec, constants, pool);
}

}  // namespace larder
