#include "device/cpu/compute_kernels.h"

#include <type_traits>
#include <variant>

#include "base/status.h"
#include "device/cpu/cumsum.h"
#include "device/cpu/dense.h"
#include "device/cpu/gather.h"
#include "device/cpu/map.h"
#include "device/cpu/matmul.h"
#include "device/cpu/reduce.h"
#include "device/cpu/scatter.h"
#include "device/cpu/top_k.h"
#include "device/kernel_check.h"

namespace larder {
namespace {

class CpuComputeKernels final : public ComputeKernels {
 public:
  explicit CpuComputeKernels(ThreadPool& pool) : pool_(pool) {}

  bool Supports(const KernelSpec& /*spec*/) const override { return true; }

  absl::StatusOr<std::unique_ptr<Kernel>> Prepare(const KernelSpec& spec,
                                                  absl::Span<const TensorView> constants) override {
    LARDER_RETURN_IF_ERROR(CheckKernelSpec(spec));
    LARDER_RETURN_IF_ERROR(CheckKernelConstants(spec, constants));
    return std::visit(
        [&]<typename Spec>(const Spec& one) -> absl::StatusOr<std::unique_ptr<Kernel>> {
          if constexpr (std::is_same_v<Spec, DenseSpec>) {
            return MakeDenseKernel(one, constants, pool_);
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
