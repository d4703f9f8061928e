// Timing two ways of scoring the same batches.

#ifndef LARDER_TOOLS_BENCH_DUEL_H_
#define LARDER_TOOLS_BENCH_DUEL_H_

#include <array>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

using Contestant = std::function<absl::StatusOr<std::vector<Tensor>>(absl::Span<const Tensor>)>;

// Returns each contestant's seconds for each batch. Machines drift, so the two take turns at short
// blocks of batches, with a pause between, after a warm-up. Each sees a batch once, and no batch is
// made or checked while a clock runs. Fails unless the first's outputs are within tolerance of the
// second's.
absl::StatusOr<std::array<std::vector<double>, 2>> Duel(
    const std::array<Contestant, 2>& contestants,
    absl::FunctionRef<std::vector<Tensor>()> next_batch, double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_DUEL_H_
