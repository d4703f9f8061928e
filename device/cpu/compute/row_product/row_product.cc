#include "device/cpu/compute/row_product/row_product.h"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "base/numbers/rounding.h"
#include "base/status.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/row_product/matrix_scan.h"
#include "device/cpu/compute/row_product/operands.h"
#include "device/cpu/compute/row_product/quantized_matrix.h"
#include "device/cpu/compute/row_product/screened_search.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

class RowProductKernel final : public CpuKernel {
 public:
  RowProductKernel(RowProductSpec spec, ThreadPool& pool)
      : CpuKernel(pool), spec_(std::move(spec)) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    const RowProductOperands operands(spec_, inputs, output);
    // Quantising costs several scans, so it pays only for a matrix that later launches will see.
    if (inputs[1].revision != 0 && SuitsScreening(operands)) {
      LARDER_ASSIGN_OR_RETURN(const auto quantized, QuantizedCopyOf(inputs[1], operands));
      LARDER_ASSIGN_OR_RETURN(const bool found, SearchScreened(operands, *quantized, pool()));
      if (found) return absl::OkStatus();
    }
    return Scan(operands);
  }

  absl::StatusOr<std::shared_ptr<const QuantizedMatrix>> QuantizedCopyOf(
      const TensorView& view, const RowProductOperands& operands) const {
    const std::scoped_lock lock(mutex_);
    if (quantized_ == nullptr || view != quantized_view_) {
      quantized_ = nullptr;
      LARDER_ASSIGN_OR_RETURN(
          QuantizedMatrix copy,
          QuantizedMatrix::Create(operands.matrix(), operands.rows(), operands.depth(), pool()));
      quantized_ = std::make_shared<const QuantizedMatrix>(std::move(copy));
      quantized_view_ = view;
    }
    return quantized_;
  }

  absl::Status Scan(const RowProductOperands& operands) const {
    // A matrix of this many elements stays in a core's cache, so reading it again costs little.
    constexpr int64_t kCachedElements = 1 << 17;
    constexpr int64_t kQueriesInPart = 96;
    constexpr int64_t kMultipliesPerThread = 1 << 18;
    const int64_t queries = operands.queries();
    const int64_t elements = operands.rows() * std::max<int64_t>(operands.depth(), 1);
    if (elements <= kCachedElements && queries >= kQueriesInPart * pool().size()) {
      const int64_t parts = CeilDiv(queries, kQueriesInPart);
      return TryRanges(pool(), parts, kQueriesInPart * elements / kMultipliesPerCost,
                       [&](int64_t begin, int64_t end) {
                         return ScanMatrix(
                             operands.OfQueries(begin * queries / parts, end * queries / parts),
                             pool(), /*threads=*/1);
                       });
    }
    const int64_t multiplies =
        std::clamp(queries, kMultipliesPerCost, kMultipliesPerThread) * elements;
    return ScanMatrix(operands, pool(),
                      std::clamp<int64_t>(multiplies / kMultipliesPerThread, 1, pool().size()));
  }

  const RowProductSpec spec_;
  mutable std::mutex mutex_;  // Guards the members below.
  mutable std::shared_ptr<const QuantizedMatrix> quantized_;
  mutable TensorView quantized_view_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const RowProductSpec& spec, ThreadPool& pool) {
  return std::make_unique<RowProductKernel>(spec, pool);
}

}  // namespace larder
