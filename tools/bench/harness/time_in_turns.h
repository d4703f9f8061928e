// Times several *contestants*, such as Larder and ONNX Runtime, on the same batches, and checks
// that their answers agree.

#ifndef LARDER_TOOLS_BENCH_HARNESS_TIME_IN_TURNS_H_
#define LARDER_TOOLS_BENCH_HARNESS_TIME_IN_TURNS_H_

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

using Tensors = std::vector<Tensor>;

struct Scored {
  Tensors outputs;
  double seconds = 0;
};

// Scores the batches back to back, and times each batch.
using Contestant = std::function<absl::StatusOr<std::vector<Scored>>(const std::vector<Tensors>&)>;

Contestant InThisProcess(std::function<absl::StatusOr<Tensors>(absl::Span<const Tensor>)> score);

// Returns each contestant's seconds for each batch. A machine's speed drifts, so after a warm-up
// the contestants take turns at short blocks of batches, with a pause between turns. Each
// contestant sees a batch only once, and no batch is generated or checked while a clock runs. Fails
// unless the first contestant's outputs are within tolerance of every other contestant's.
absl::StatusOr<std::vector<std::vector<double>>> TimeInTurns(
    const std::vector<Contestant>& contestants, absl::FunctionRef<Tensors()> next_batch,
    double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_TIME_IN_TURNS_H_
