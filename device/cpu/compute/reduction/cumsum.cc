#include "device/cpu/compute/reduction/cumsum.h"

#include <cstdint>
#include <type_traits>

#include "device/cpu/compute/arithmetic.h"
#include "device/cpu/compute/kernel.h"
#include "device/cpu/parallel.h"

namespace larder {
namespace {

template <typename T>
void SumLine(const TensorView& x, const TensorView& output, int64_t outer, int64_t inner) {
  const auto line_of = [&](const TensorView& view) {
    return static_cast<T*>(view.data) + outer * view.strides[0] + inner * view.strides[2];
  };
  const T* from = line_of(x);
  T* to = line_of(output);
  using Wide = std::conditional_t<std::is_integral_v<T>, T, double>;
  Wide sum = 0;
  for (int64_t j = 0; j < x.sizes[1]; ++j) {
    sum = Add<Wide>(sum, from[j * x.strides[1]]);
    to[j * output.strides[1]] = static_cast<T>(sum);
  }
}

class CumSumKernel final : public CpuKernel {
 public:
  CumSumKernel(const CumSumSpec& spec, ThreadPool& pool) : CpuKernel(pool), spec_(spec) {}

 private:
  absl::Status Run(absl::Span<const TensorView> inputs, const TensorView& output) const override {
    constexpr int64_t kScalarCost = 8;
    const auto sum_line = VisitComputeType(spec_.type, []<typename T>(T) { return &SumLine<T>; });
    const int64_t inner = output.sizes[2];
    ForRanges(pool(), output.sizes[0] * inner, output.sizes[1] * kScalarCost,
              [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) {
                  sum_line(inputs[0], output, i / inner, i % inner);
                }
              });
    return absl::OkStatus();
  }

  const CumSumSpec spec_;
};

}  // namespace

std::unique_ptr<Kernel> MakeCpuKernel(const CumSumSpec& spec, ThreadPool& pool) {
  return std::make_unique<CumSumKernel>(spec, pool);
}

}  // namespace larder
