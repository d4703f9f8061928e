#include "tools/bench/harness/time_in_turns.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "base/status.h"
#include "flow/reference/tolerance.h"
#include "tools/bench/harness/measure.h"

namespace larder {
namespace {

constexpr size_t kMinBlockBatches = 4;
constexpr size_t kMaxBlockBatches = 200;
constexpr size_t kMinRounds = 3;
// The first contestant's turn takes about this share of a contest.
constexpr double kTurnShare = 0.02;
// Another contestant's turn may take this many times as long as the first contestant's.
constexpr double kPatience = 8;
// A contestant that exceeds that limit, and also takes this long for a batch, gets no more turns.
constexpr double kHopelessSeconds = 0.25;

class Contest {
 public:
  Contest(const std::vector<Contestant>& contestants,
          absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch)
      : contestants_(contestants),
        next_batch_(next_batch),
        outcomes_(contestants.size()),
        retired_(contestants.size()) {}

  // Gives each contestant a turn at a new block.
  absl::Status RunRound(size_t starter) {
    std::vector<Tensors> block(block_batches_);
    for (Tensors& batch : block) {
      LARDER_ASSIGN_OR_RETURN(batch, next_batch_());
    }
    std::vector<std::vector<Scored>> results(contestants_.size());
    for (size_t turn = starter; turn < starter + contestants_.size(); ++turn) {
      const size_t who = turn % contestants_.size();
      if (!retired_[who]) results[who] = RunTurn(who, block);
    }
    LARDER_RETURN_IF_ERROR(outcomes_.front().failure);
    for (size_t who = 1; who < results.size(); ++who) {
      for (size_t i = 0; i < std::min(results.front().size(), results[who].size()); ++i) {
        outcomes_[who].disagreement.Update(
            CheckWithinTolerance(results.front()[i].outputs, results[who][i].outputs));
      }
    }
    return absl::OkStatus();
  }

  // Sizes the blocks by the times so far, and then forgets the times of all who go on.
  void Calibrate(double turn_seconds) {
    const double pace = Percentile(outcomes_.front().seconds, 50);
    block_batches_ = static_cast<size_t>(
        std::clamp<double>(turn_seconds / pace, kMinBlockBatches, kMaxBlockBatches));
    limit_ = kPatience * pace * static_cast<double>(block_batches_);
    for (size_t who = 0; who < outcomes_.size(); ++who) {
      if (retired_[who]) continue;
      retired_[who] =
          Percentile(outcomes_[who].seconds, 50) > std::max(kHopelessSeconds, kPatience * pace);
      if (!retired_[who]) outcomes_[who].seconds.clear();
    }
  }

  const std::vector<Outcome>& outcomes() const { return outcomes_; }

 private:
  std::vector<Scored> RunTurn(size_t who, const std::vector<Tensors>& block) {
    Outcome& outcome = outcomes_[who];
    LetThreadsSettle();
    absl::StatusOr<std::vector<Scored>> scored = contestants_[who](block, limit_);
    if (!scored.ok()) {
      outcome = {.failure = scored.status()};
      retired_[who] = true;
      return {};
    }
    // The first calls wake the contestant's threads and refill the caches, and are not counted.
    for (size_t i = std::max<size_t>(scored->size() / 4, 1); i < scored->size(); ++i)
      outcome.seconds.push_back((*scored)[i].seconds);
    return *std::move(scored);
  }

  const std::vector<Contestant>& contestants_;
  const absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch_;
  std::vector<Outcome> outcomes_;
  std::vector<bool> retired_;
  size_t block_batches_ = kMinBlockBatches;
  double limit_ = kHopelessSeconds * kMinBlockBatches;
};

}  // namespace

absl::StatusOr<std::vector<Scored>> ScoreBlock(
    const std::vector<Tensors>& batches, double limit,
    absl::FunctionRef<absl::StatusOr<Scored>(const Tensors&)> score) {
  std::vector<Scored> results;
  for (const Tensors& batch : batches) {
    LARDER_ASSIGN_OR_RETURN(results.emplace_back(), score(batch));
    limit -= results.back().seconds;
    if (limit < 0 && results.size() > 1) break;
  }
  return results;
}

Contestant InThisProcess(std::function<absl::StatusOr<Tensors>(absl::Span<const Tensor>)> score) {
  return [score = std::move(score)](const std::vector<Tensors>& batches, double limit) {
    return ScoreBlock(batches, limit, [&](const Tensors& batch) -> absl::StatusOr<Scored> {
      const Stopwatch watch;
      LARDER_ASSIGN_OR_RETURN(Tensors outputs, score(batch));
      return Scored{std::move(outputs), watch.seconds()};
    });
  };
}

absl::StatusOr<std::vector<Outcome>> HoldContest(
    const std::vector<Contestant>& contestants,
    absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch, double seconds) {
  Contest contest(contestants, next_batch);
  const Stopwatch watch;
  LARDER_RETURN_IF_ERROR(RepeatFor(seconds / 10, [&] {
    LARDER_RETURN_IF_ERROR(contest.RunRound(0));
    contest.Calibrate(kTurnShare * seconds);
    return absl::OkStatus();
  }));
  for (size_t round = 0; round < kMinRounds || watch.seconds() < seconds; ++round)
    LARDER_RETURN_IF_ERROR(contest.RunRound(round));
  return contest.outcomes();
}

absl::StatusOr<std::vector<std::vector<double>>> TimeInTurns(
    const std::vector<Contestant>& contestants,
    absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch, double seconds) {
  LARDER_ASSIGN_OR_RETURN(std::vector<Outcome> outcomes,
                          HoldContest(contestants, next_batch, seconds));
  std::vector<std::vector<double>> times;
  for (Outcome& outcome : outcomes) {
    LARDER_RETURN_IF_ERROR(outcome.failure);
    LARDER_RETURN_IF_ERROR(Annotate(outcome.disagreement, "the answers differ"));
    times.push_back(std::move(outcome.seconds));
  }
  return times;
}

}  // namespace larder
