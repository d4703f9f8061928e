// Timing several ways of scoring the same batches.

#ifndef LARDER_TOOLS_BENCH_HARNESS_DUEL_H_
#define LARDER_TOOLS_BENCH_HARNESS_DUEL_H_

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

// Scores batches one straight after another, and times each.
using Contestant = std::function<absl::StatusOr<std::vector<Scored>>(const std::vector<Tensors>&)>;

Contestant InThisProcess(std::function<absl::StatusOr<Tensors>(absl::Span<const Tensor>)> score);

// Returns each contestant's seconds for each batch. Machines drift, so they take turns at short
// blocks of batches, with a pause between, after a warm-up. Each sees a batch once, and no batch is
// made or checked while a clock runs. Fails unless the first's outputs are within tolerance of
// every other's.
absl::StatusOr<std::vector<std::vector<double>>> Duel(const std::vector<Contestant>& contestants,
                                                      absl::FunctionRef<Tensors()> next_batch,
                                                      double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_DUEL_H_
