#include "flow/model/train/job/epochs.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/model/hit_rate.h"
#include "flow/model/train/job/metrics.h"

namespace larder {
namespace {

using Clock = std::chrono::steady_clock;

// Timed checkpoints are spaced so that they take at most about a twentieth of the run's time.
constexpr double kLeastSecondsBetweenCheckpoints = 30;
constexpr double kIntervalPerCheckpointTime = 20;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string HitRate(const Trainer& trainer) {
  const std::optional<double> rate = HitRateOf(trainer.Tables());
  return rate.has_value() ? absl::StrFormat(", hit rate %.1f%%", 100 * *rate) : "";
}

class EpochLoop {
 public:
  EpochLoop(const EpochLoopOptions& options, Position position)
      : options_(options),
        trainer_(options.trainer),
        observer_(options.observer),
        position_(std::move(position)) {}

  absl::StatusOr<TrainingOutcome> Run() {
    LARDER_RETURN_IF_ERROR(Announce());
    // Evaluating first finds a bad id in the evaluation rows before any time is spent on training.
    if (trainer_.steps() == 0)
      LARDER_RETURN_IF_ERROR(EvaluateAndReport("Evaluation before training"));
    if (position_.epoch() == options_.epochs)
      LARDER_RETURN_IF_ERROR(EvaluateAndReport("Evaluation"));
    while (position_.epoch() < options_.epochs) {
      const absl::Status status = RunEpoch();
      if (absl::IsCancelled(status)) LARDER_RETURN_IF_ERROR(Checkpoint());
      LARDER_RETURN_IF_ERROR(status);
    }
    return outcome_;
  }

 private:
  absl::Status Announce() const {
    if (position_.epoch() + (position_.batches() > 0 ? 1 : 0) > options_.epochs) {
      return absl::FailedPreconditionError(
          absl::StrCat("the checkpoint is past the end of --epochs=", options_.epochs));
    }
    if (trainer_.steps() == 0) return absl::OkStatus();
    return observer_.OnResult(
        absl::StrCat(position_.epoch() == options_.epochs ? "Already trained" : "Resuming",
                     ": the checkpoint is at step ", trainer_.steps(), ", after ",
                     position_.epoch(), " epochs and ", position_.batches(), " batches\n"));
  }

  absl::Status RunEpoch() {
    LARDER_ASSIGN_OR_RETURN(const auto source, options_.input.ReadEpoch(position_.epoch()));
    Steps steps = options_.input.StepsOf(*source);
    LARDER_RETURN_IF_ERROR(SkipToPosition(steps));
    observer_.OnUnsavedWork(true);
    epoch_start_ = Clock::now();
    const int64_t rows_before = outcome_.rows;
    LARDER_RETURN_IF_ERROR(options_.input.ForEachStep(
        steps, trainer_, observer_, [&](const auto& parts) { return TrainOn(parts); }));
    if (position_.rows() == 0) return options_.input.NoRowsError();
    outcome_.last_loss = MeanLoss();
    const double seconds = SecondsSince(epoch_start_);
    outcome_.seconds += seconds;

    const std::string summary = absl::StrFormat(
        "Epoch %d: loss %.6f, %.0f rows a second%s", position_.epoch() + 1, MeanLoss(),
        static_cast<double>(outcome_.rows - rows_before) / seconds, HitRate(trainer_));
    const int64_t finished = position_.epoch() + 1;
    position_.Clear();
    position_.set_epoch(finished);
    if (finished == options_.epochs) LARDER_RETURN_IF_ERROR(Checkpoint());
    LARDER_RETURN_IF_ERROR(observer_.OnResult(summary + "\n"));
    return EvaluateAndReport(absl::StrCat("Evaluation after epoch ", finished));
  }

  // Reading the trained rows again restores the shuffle buffer's state.
  absl::Status SkipToPosition(Steps& steps) {
    const LabelledInput& input = options_.input;
    // The position's rows do not count those of the batches that were left out.
    const bool by_batches = input.needs_full_batches();
    const int64_t total = by_batches ? position_.batches() : position_.rows();
    for (int64_t done = 0; done < total;) {
      LARDER_ASSIGN_OR_RETURN(const std::vector<Batch> parts,
                              steps.Take(std::min(total - done, input.batch_size())));
      if (parts.empty()) {
        return absl::FailedPreconditionError(absl::StrCat(input.name(), ": ends before batch ",
                                                          position_.batches(),
                                                          ", where the checkpoint is"));
      }
      done += by_batches ? 1 : RowsIn(parts);
      LARDER_RETURN_IF_ERROR(CheckNotInterrupted(observer_));
      observer_.OnProgress([&] {
        return absl::StrCat("Finding the checkpoint's place: ", 100 * done / total, "%");
      });
    }
    return absl::OkStatus();
  }

  absl::Status TrainOn(const std::vector<Batch>& parts) {
    if (!options_.input.IsLeftOut(parts)) {
      std::vector<Examples> examples;
      examples.reserve(parts.size());
      for (const Batch& part : parts) examples.push_back(options_.input.columns().ExamplesOf(part));
      const absl::StatusOr<double> loss = trainer_.StepInParts(examples);
      if (!loss.ok()) return ExplainFailure(loss.status(), parts);
      const int64_t rows = RowsIn(parts);
      position_.set_loss_sum(position_.loss_sum() + *loss * static_cast<double>(rows));
      position_.set_rows(position_.rows() + rows);
      outcome_.rows += rows;
      AddProgress(
          trainer_.steps() - first_step_, outcome_.rows, TrainingSeconds(),
          [&] { return trainer_.Tables(); }, options_.stats);
    } else if (!std::exchange(has_left_out_, true)) {
      observer_.OnWarning(absl::StrCat("the model takes only batches of ",
                                       options_.input.batch_size(),
                                       " rows, so shorter ones are left out"));
    }
    position_.set_batches(position_.batches() + 1);
    observer_.OnProgress([&] { return ProgressText(); });
    const bool is_due = options_.checkpoint_steps > 0
                            ? trainer_.steps() - saved_steps_ >= options_.checkpoint_steps
                            : SecondsSince(saved_at_) >= seconds_between_checkpoints_;
    return is_due ? Checkpoint() : absl::OkStatus();
  }

  absl::Status ExplainFailure(absl::Status failure, const std::vector<Batch>& parts) const {
    const LabelledInput& input = options_.input;
    for (const Batch& part : parts) {
      if (BlamedRow(failure).has_value()) {
        if (parts.size() == 1 || !trainer_.Evaluate(input.columns().ExamplesOf(part)).ok())
          return input.Explain(failure, trainer_, part);
      } else if (const absl::Status cell = input.CheckFinite(part);
                 !cell.ok() && failure.message().ends_with("not finite")) {
        failure = Annotate(failure, cell.message());
        break;
      }
    }
    return {failure.code(), absl::StrCat("step ", trainer_.steps() + 1, ": ", failure.message(),
                                         "; the last checkpoint is at step ", saved_steps_)};
  }

  absl::Status Checkpoint() {
    LARDER_RETURN_IF_ERROR(options_.input.CheckUnchanged());
    const Clock::time_point start = Clock::now();
    // The store's threads are about to need memory, and cannot use what the steps have freed.
    malloc_trim(0);
    LARDER_RETURN_IF_ERROR(options_.folder.Checkpoint(trainer_, position_));
    seconds_between_checkpoints_ =
        std::max(kLeastSecondsBetweenCheckpoints, kIntervalPerCheckpointTime * SecondsSince(start));
    saved_at_ = Clock::now();
    saved_steps_ = trainer_.steps();
    return absl::OkStatus();
  }

  absl::Status EvaluateAndReport(const std::string& title) {
    if (options_.eval == nullptr) return absl::OkStatus();
    LARDER_ASSIGN_OR_RETURN(const std::vector<TaskMetrics> metrics,
                            EvaluateTasks(trainer_, *options_.eval, observer_));
    std::string lines;
    for (const TaskMetrics& each : metrics) {
      absl::StrAppend(&lines, title, ": ", metrics.size() > 1 ? each.task.name + ": " : "",
                      each.Describe(), "\n");
    }
    return observer_.OnResult(lines);
  }

  double TrainingSeconds() const { return outcome_.seconds + SecondsSince(epoch_start_); }

  double MeanLoss() const {
    return position_.loss_sum() / static_cast<double>(std::max<int64_t>(position_.rows(), 1));
  }

  std::string ProgressText() const {
    const double rate = static_cast<double>(outcome_.rows) / TrainingSeconds();
    const double rows_left = static_cast<double>(options_.epochs - position_.epoch()) *
                                 static_cast<double>(options_.rows) -
                             static_cast<double>(position_.rows());
    const double seconds = std::clamp(std::ceil(rows_left / std::max(rate, 1.0)), 0.0, 1e9);
    const auto left = static_cast<int64_t>(seconds);
    return absl::StrFormat("Epoch %d of %d: loss %.4f, %.0f rows/s%s, %d:%02d:%02d left",
                           position_.epoch() + 1, options_.epochs, MeanLoss(), rate,
                           HitRate(trainer_), left / 3600, left / 60 % 60, left % 60);
  }

  const EpochLoopOptions& options_;
  Trainer& trainer_;
  JobObserver& observer_;
  Position position_;
  TrainingOutcome outcome_;
  bool has_left_out_ = false;
  Clock::time_point epoch_start_;
  Clock::time_point saved_at_ = Clock::now();
  const int64_t first_step_ = trainer_.steps();
  int64_t saved_steps_ = trainer_.steps();
  double seconds_between_checkpoints_ = kLeastSecondsBetweenCheckpoints;
};

}  // namespace

absl::StatusOr<TrainingOutcome> TrainEpochs(const EpochLoopOptions& options,
                                            const Position& position) {
  const absl::StatusOr<TrainingOutcome> outcome = EpochLoop(options, position).Run();
  options.observer.OnUnsavedWork(false);
  LARDER_RETURN_IF_ERROR(outcome.status());
  LARDER_RETURN_IF_ERROR(CheckNotInterrupted(options.observer));
  return *outcome;
}

}  // namespace larder
