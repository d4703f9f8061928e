#include "tools/bench/harness/time_in_turns.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/status.h"
#include "flow/reference/tolerance.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

using Times = std::vector<std::vector<double>>;

constexpr double kBlockSeconds = 0.25;
constexpr size_t kMinBlockBatches = 5;
constexpr size_t kMaxBlockBatches = 2000;

absl::Status RunRound(const std::vector<Contestant>& contestants, size_t first,
                      absl::FunctionRef<Tensors()> next_batch, size_t count, bool pause,
                      Times& times) {
  std::vector<Tensors> inputs(count);
  std::ranges::generate(inputs, next_batch);
  std::vector<std::vector<Scored>> results(contestants.size());
  for (size_t turn = first; turn < first + contestants.size(); ++turn) {
    const size_t who = turn % contestants.size();
    if (pause) LetThreadsSettle();
    LARDER_ASSIGN_OR_RETURN(results[who], contestants[who](inputs));
    // The first call wakes the contestant's threads, and is not counted.
    for (size_t i = 1; i < count; ++i) times[who].push_back(results[who][i].seconds);
  }
  for (size_t other = 1; other < results.size(); ++other) {
    for (size_t i = 0; i < count; ++i) {
      LARDER_RETURN_IF_ERROR(
          Annotate(CheckWithinTolerance(results[0][i].outputs, results[other][i].outputs),
                   "the answers differ"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Contestant InThisProcess(std::function<absl::StatusOr<Tensors>(absl::Span<const Tensor>)> score) {
  return [score = std::move(score)](
             const std::vector<Tensors>& batches) -> absl::StatusOr<std::vector<Scored>> {
    std::vector<Scored> results(batches.size());
    for (size_t i = 0; i < batches.size(); ++i) {
      const Stopwatch watch;
      LARDER_ASSIGN_OR_RETURN(results[i].outputs, score(batches[i]));
      results[i].seconds = watch.seconds();
    }
    return results;
  };
}

absl::StatusOr<Times> TimeInTurns(const std::vector<Contestant>& contestants,
                                  absl::FunctionRef<Tensors()> next_batch, double seconds) {
  // A run of no seconds only checks that everything works, and need not wait for quiet.
  const bool pause = seconds > 0;
  size_t count = kMinBlockBatches;
  const Stopwatch warm_up;
  do {
    Times times(contestants.size());
    LARDER_RETURN_IF_ERROR(RunRound(contestants, 0, next_batch, count, pause, times));
    double slowest = 0;
    for (const std::vector<double>& own : times) slowest = std::max(slowest, Percentile(own, 50));
    count = static_cast<size_t>(std::clamp<double>(std::min(kBlockSeconds, seconds) / slowest,
                                                   kMinBlockBatches, kMaxBlockBatches));
  } while (warm_up.seconds() < seconds / 5);

  Times times(contestants.size());
  const Stopwatch watch;
  for (size_t round = 0; round < contestants.size() || watch.seconds() < seconds; ++round) {
    LARDER_RETURN_IF_ERROR(RunRound(contestants, round, next_batch, count, pause, times));
  }
  return times;
}

}  // namespace larder
