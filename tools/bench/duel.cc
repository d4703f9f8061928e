#include "tools/bench/duel.h"

#include <algorithm>
#include <cstddef>

#include "base/status.h"
#include "tools/bench/measure.h"
#include "tools/reference/tolerance.h"

namespace larder {
namespace {

using Batches = std::vector<std::vector<Tensor>>;
using Times = std::array<std::vector<double>, 2>;

constexpr double kBlockSeconds = 0.25;
constexpr size_t kMinBlockBatches = 5;
constexpr size_t kMaxBlockBatches = 2000;
constexpr int kMinRounds = 2;

// The first call wakes the contestant's threads, and is not counted.
absl::StatusOr<Batches> RunBlock(const Contestant& run, const Batches& inputs,
                                 std::vector<double>& times) {
  Batches outputs(inputs.size());
  LetThreadsSettle();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Stopwatch watch;
    LARDER_ASSIGN_OR_RETURN(outputs[i], run(inputs[i]));
    if (i > 0) times.push_back(watch.seconds());
  }
  return outputs;
}

absl::Status RunRound(const std::array<Contestant, 2>& contestants, int first,
                      absl::FunctionRef<std::vector<Tensor>()> next_batch, size_t count,
                      Times& times) {
  Batches inputs(count);
  std::ranges::generate(inputs, next_batch);
  std::array<Batches, 2> outputs;
  for (const int turn : {first, 1 - first}) {
    LARDER_ASSIGN_OR_RETURN(outputs[turn], RunBlock(contestants[turn], inputs, times[turn]));
  }
  for (size_t i = 0; i < count; ++i) {
    LARDER_RETURN_IF_ERROR(
        Annotate(CheckWithinTolerance(outputs[0][i], outputs[1][i]), "the answers differ"));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Times> Duel(const std::array<Contestant, 2>& contestants,
                           absl::FunctionRef<std::vector<Tensor>()> next_batch, double seconds) {
  size_t count = kMinBlockBatches;
  const Stopwatch warm_up;
  do {
    Times times;
    LARDER_RETURN_IF_ERROR(RunRound(contestants, 0, next_batch, count, times));
    const double slower = std::max(Percentile(times[0], 50), Percentile(times[1], 50));
    count = static_cast<size_t>(std::clamp<double>(std::min(kBlockSeconds, seconds) / slower,
                                                   kMinBlockBatches, kMaxBlockBatches));
  } while (warm_up.seconds() < seconds / 5);

  Times times;
  const Stopwatch watch;
  for (int round = 0; round < kMinRounds || watch.seconds() < seconds; ++round) {
    LARDER_RETURN_IF_ERROR(RunRound(contestants, round % 2, next_batch, count, times));
  }
  return times;
}

}  // namespace larder
