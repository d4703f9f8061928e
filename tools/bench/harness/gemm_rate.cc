#include "tools/bench/harness/gemm_rate.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "device/cpu/backend.h"
#include "tools/bench/harness/measure.h"

namespace larder {

absl::StatusOr<double> MeasureGemmRate(int threads, double seconds) {
  // The weights fit in a second-level cache, so that arithmetic is all that counts.
  constexpr int64_t kDepth = 256;
  constexpr int64_t kColumns = 256;
  const int64_t rows = int64_t{1024} * threads;
  std::vector<float> weights(kDepth * kColumns, 0.5F);
  std::vector<float> x(rows * kDepth, 0.25F);
  std::vector<float> y(rows * kColumns);
  const auto matrix = [](std::vector<float>& values, int64_t width) {
    return TensorView::Contiguous(DType::kFloat32, {std::ssize(values) / width, width},
                                  values.data());
  };

  ThreadPool pool(threads);
  LARDER_ASSIGN_OR_RETURN(const Device cpu, CpuBackend().open(0, pool));
  LARDER_ASSIGN_OR_RETURN(const auto kernel,
                          cpu.compute_kernels->Prepare(DenseSpec{}, {matrix(weights, kColumns)}));
  Stream& stream = cpu.context->default_stream();
  double best = 0;
  const Stopwatch all;
  do {
    const Stopwatch watch;
    kernel->Launch(stream, {matrix(x, kDepth)}, matrix(y, kColumns));
    LARDER_RETURN_IF_ERROR(stream.Synchronize());
    best = std::max(best, static_cast<double>(2 * rows * kDepth * kColumns) / watch.seconds());
  } while (all.seconds() < seconds);
  return best;
}

}  // namespace larder
