#include "device/cpu/compute/compute_kernels.h"

#include <type_traits>
#include <variant>

#include "base/status.h"
#include "device/cpu/compute/attention/attention.h"
#include "device/cpu/compute/elementwise/map.h"
#include "device/cpu/compute/indexing/gather.h"
#include "device/cpu/compute/indexing/scatter.h"
#include "device/cpu/compute/low_precision/low_precision_dense.h"
#include "device/cpu/compute/matmul/dense.h"
#include "device/cpu/compute/matmul/matmul.h"
#include "device/cpu/compute/recurrent/recurrent.h"
#include "device/cpu/compute/reduction/cumsum.h"
#include "device/cpu/compute/reduction/reduce.h"
#include "device/cpu/compute/reduction/top_k.h"
#include "device/cpu/compute/row_product/row_product.h"
#include "device/kernel_check.h"

namespace larder {
namespace {

class CpuComputeKernels final : public ComputeKernels {
 public:
  explicit CpuComputeKernels(ThreadPool& pool) : pool_(pool) {}

  bool Supports(const KernelSpec& /*spec*/) const override { return true; }

  bool GainsFrom(Precision precision) const override { return CpuGainsFrom(precision); }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(const KernelSpec& spec,
                                                  absl::Span<const TensorView> constants) override {
    LARDER_RETURN_IF_ERROR(CheckKernelSpec(spec));
    LARDER_RETURN_IF_ERROR(CheckKernelConstants(spec, constants));
    return std::visit(
        [&]<typename Spec>(const Spec& one) -> absl::StatusOr<std::unique_ptr<Kernel>> {
          if constexpr (std::is_same_v<Spec, DenseSpec>) {
            return one.precision == Precision::kFloat32
                       ? MakeDenseKernel(one, constants, pool_)
                       : MakeLowPrecisionDenseKernel(one, constants, pool_);
          } else if constexpr (std::is_same_v<Spec, RecurrentSpec>) {
            return MakeRecurrentKernel(one, constants, pool_);
          } else {
            return MakeCpuKernel(one, pool_);
          }
        },
        spec);
  }

 private:
  ThreadPool& pool_;
};

}  // namespace

std::unique_ptr<ComputeKernels> MakeCpuComputeKernels(ThreadPool& pool) {
  return std::make_unique<CpuComputeKernels>(pool);
}

}  // namespace larder
