// The weights are packed into panels of 64 columns, a layout that both oneDNN and the Highway
// kernels of gemm.h read. For a large layer, oneDNN computes each full tile of 64 input rows, so a
// few oneDNN primitives serve every batch size. The Highway kernels compute the remaining rows, and
// layers too small to pay for a call into oneDNN.

#include "device/cpu/compute/matmul/dense.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/matmul/gemm.h"
#include "device/cpu/compute/matmul/onednn_matmul.h"
#include "device/cpu/host_memory.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

constexpr int64_t kTileRows = 64;
constexpr int64_t kMinOneDnnWeights = 65536;
constexpr size_t kPrimitivesPerThread = 8;

// The panels, one after another, and then the bias. A single column is packed as a plain vector.
class PackedWeights {
 public:
  static absl::StatusOr<PackedWeights> Pack(absl::Span<const TensorView> constants) {
    const TensorView& weights = constants[0];
    PackedWeights packed(weights.sizes[0], weights.sizes[1], constants.size() > 1);
    const int64_t count = packed.bias_offset() + packed.n_;
    LARDER_ASSIGN_OR_RETURN(packed.memory_, AllocateHostMemory(count * sizeof(float)));
    float* to = packed.floats();
    std::fill_n(to, count, 0.0F);
    const Matrix<const float> from = {static_cast<const float*>(weights.data), weights.strides[0],
                                      weights.strides[1]};
    if (packed.n_ == 1) {
      for (int64_t i = 0; i < packed.k_; ++i) to[i] = from(i, 0);
    } else {
      for (int64_t j = 0; j < packed.n_; j += kPanelWidth) {
        PackPanel(packed.k_, std::min(packed.n_ - j, kPanelWidth), from.From(0, j),
                  to + j * packed.depth());
      }
    }
    for (int64_t j = 0; packed.has_bias_ && j < packed.n_; ++j) {
      to[packed.bias_offset() + j] =
          static_cast<const float*>(constants[1].data)[j * constants[1].strides[0]];
    }
    return packed;
  }

  // The weights from `column` on, which must be the first column of a panel.
  Matrix<const float> From(int64_t column) const {
    return {floats() + column * depth(), n_ == 1 ? 1 : kPanelWidth};
  }

  // The bias from `column` on, or null if the layer has no bias.
  const float* BiasFrom(int64_t column) const {
    return has_bias_ ? floats() + bias_offset() + column : nullptr;
  }

 private:
  PackedWeights(int64_t k, int64_t n, bool has_bias) : k_(k), n_(n), has_bias_(has_bias) {}

  float* floats() const { return reinterpret_cast<float*>(memory_.data()); }
  int64_t depth() const { return CeilDiv(k_, kPanelDepthUnit) * kPanelDepthUnit; }
  int64_t bias_offset() const {
    return depth() * (n_ == 1 ? 1 : CeilDiv(n_, kPanelWidth) * kPanelWidth);
  }

  int64_t k_;
  int64_t n_;
  bool has_bias_;
  Buffer memory_;
};

class DenseKernel final : public CpuKernel {
 public:
  DenseKernel(const DenseSpec& spec, PackedWeights weights, ThreadPool& pool)
      : CpuKernel(pool),
        relu_(spec.relu),
        weights_(std::move(weights)),
        onednn_(kPrimitivesPerThread * pool.size()) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    const Product<float> whole = {
        .m = output.sizes[0],
        .k = inputs[0].sizes[1],
        .n = output.sizes[1],
        .a = {static_cast<const float*>(inputs[0].data), inputs[0].strides[0]},
        .c = {static_cast<float*>(output.data), output.strides[0]}};
    // The columns are split among the threads, unless there are enough row tiles for all threads.
    // With split columns, a thread uses the same weights in every launch, and finds them in its own
    // cache.
    const int64_t tiles = CeilDiv(whole.m, kTileRows);
    const int64_t threads = pool().size();
    const bool rows_suffice = tiles >= 4 * threads || whole.m % (kTileRows * threads) == 0;
    const int64_t panels = CeilDiv(whole.n, kPanelWidth);
    const int64_t width = CeilDiv(panels, rows_suffice ? 1 : threads) * kPanelWidth;
    const int64_t multiplies = std::clamp(whole.m, kMultipliesPerCost, kTileRows) * whole.k *
                               std::clamp(whole.n, kMultipliesPerCost, width);
    const auto run_parts = [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        const int64_t row = part % tiles * kTileRows;
        const int64_t column = part / tiles * width;
        LARDER_RETURN_IF_ERROR(
            RunPart({std::min(whole.m - row, kTileRows), whole.k, std::min(whole.n - column, width),
                     whole.a.From(row, 0), weights_.From(column), whole.c.From(row, column)},
                    column));
      }
      return absl::OkStatus();
    };
    return TryRanges(pool(), tiles * CeilDiv(whole.n, width), multiplies / kMultipliesPerCost,
                     run_parts);
  }

  absl::Status RunPart(const Product<float>& part, int64_t column) const {
    if (part.b.row_stride == 1) {
      MultiplyByColumn(part, EpilogueFrom(column));
      return absl::OkStatus();
    }
    if (part.m == kTileRows && part.k * part.n >= kMinOneDnnWeights && part.n >= kPanelWidth &&
        part.a.row_stride >= part.k && part.c.row_stride >= part.n) {
      LARDER_ASSIGN_OR_RETURN(const bool ran, onednn_.Multiply(part, weights_.BiasFrom(column)));
      // oneDNN's own relu would turn NaN into zero.
      if (ran && relu_) ApplyRelu(part.m, part.n, part.c);
      if (ran) return absl::OkStatus();
    }
    for (int64_t j = 0; j < part.n; j += kPanelWidth) {
      MultiplyPacked({part.m, part.k, std::min(part.n - j, kPanelWidth), part.a,
                      weights_.From(column + j), part.c.From(0, j)},
                     EpilogueFrom(column + j));
    }
    return absl::OkStatus();
  }

  Epilogue EpilogueFrom(int64_t column) const {
    return {.addend = {.data = weights_.BiasFrom(column), .row_stride = 0}, .relu = relu_};
  }

  const bool relu_;
  const PackedWeights weights_;
  mutable OneDnnMatMul onednn_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Kernel>> MakeDenseKernel(const DenseSpec& spec,
                                                        absl::Span<const TensorView> constants,
                                                        ThreadPool& pool) {
  LARDER_ASSIGN_OR_RETURN(PackedWeights weights, PackedWeights::Pack(constants));
  return std::make_unique<DenseKernel>(spec, std::move(weights), pool);
}

}  // namespace larder
