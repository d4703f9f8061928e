// Times several *contestants*, such as Larder and ONNX Runtime, on the same batches, and checks
// that their answers agree.

#ifndef LARDER_TOOLS_BENCH_HARNESS_TIME_IN_TURNS_H_
#define LARDER_TOOLS_BENCH_HARNESS_TIME_IN_TURNS_H_

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

using Tensors = std::vector<Tensor>;

struct Scored {
  Tensors outputs;
  double seconds = 0;
};

// Scores the batches back to back, and times each batch. Once it has scored two batches and spent
// more than `limit` seconds, it leaves out the rest.
using Contestant = std::function<absl::StatusOr<std::vector<Scored>>(
    const std::vector<Tensors>& batches, double limit)>;

// Does the work of a contestant that scores and times a batch with `score`.
absl::StatusOr<std::vector<Scored>> ScoreBlock(
    const std::vector<Tensors>& batches, double limit,
    absl::FunctionRef<absl::StatusOr<Scored>(const Tensors&)> score);

Contestant InThisProcess(std::function<absl::StatusOr<Tensors>(absl::Span<const Tensor>)> score);

// How one contestant fared.
struct Outcome {
  // The time of each counted batch. Empty if the contestant failed.
  std::vector<double> seconds;
  absl::Status failure;
  // The first case in which the first contestant's outputs were not within tolerance of these.
  absl::Status disagreement;
};

// Returns each contestant's outcome, and fails only if the first contestant does.
//
// A machine's speed drifts, so after a warm-up the contestants take turns at short blocks of
// batches, for about `seconds` in all. Each contestant sees a batch only once, and no batch is
// generated or checked while a clock runs. A contestant that is far slower than the first scores
// only the start of each block, or only the first block.
absl::StatusOr<std::vector<Outcome>> HoldContest(
    const std::vector<Contestant>& contestants,
    absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch, double seconds);

// Holds a contest in which any failure or disagreement is an error, and returns just the times.
absl::StatusOr<std::vector<std::vector<double>>> TimeInTurns(
    const std::vector<Contestant>& contestants,
    absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch, double seconds);

}  // namespace larder

#endif  // LARDER_TOOLS_BENCH_HARNESS_TIME_IN_TURNS_H_
