#include "device/cpu/compute/elementwise/map.h"

#include "device/cpu/compute/elementwise/map_evaluator.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/compute/strided_copy.h"

namespace larder {
namespace {

class MapKernel final : public CpuKernel {
 public:
  MapKernel(const MapSpec& spec, ThreadPool& pool)
      : CpuKernel(pool), is_copy_(spec.steps.empty()), evaluator_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    if (!is_copy_) return evaluator_.Run(pool(), inputs, output);
    CopyView(pool(), output, inputs.back());
    return absl::OkStatus();
  }

  const bool is_copy_;
  const MapEvaluator evaluator_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const MapSpec& spec, ThreadPool& pool) {
  return std::make_unique<MapKernel>(spec, pool);
}

}  // namespace larder
