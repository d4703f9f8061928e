#include "flow/model/train/job/epochs.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/io/batches/read_ahead.h"
#include "flow/model/hit_rate.h"
#include "flow/model/train/job/auc.h"

namespace larder {
namespace {

absl::Status CheckNotInterrupted(JobObserver& observer) {
  return observer.ShouldStop() ? absl::CancelledError("interrupted; the same command resumes")
                               : absl::OkStatus();
}

using Clock = std::chrono::steady_clock;

// Timed checkpoints are spaced so that they take at most about a twentieth of the run's time.
constexpr double kLeastSecondsBetweenCheckpoints = 30;
constexpr double kIntervalPerCheckpointTime = 20;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Calls `visit` for each batch. Meanwhile the next batch's table rows are fetched, and the batch
// after that is read.
absl::Status ForEachBatch(Trainer& trainer, BatchSource& source, JobObserver& observer,
                          absl::FunctionRef<absl::Status(const Batch&)> visit) {
  ReadAhead batches(source, [](const Batch&) {});
  LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, batches.Next());
  while (batch.has_value()) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> next, batches.Next());
    if (next.has_value()) trainer.Prefetch(ExamplesOf(*next));
    LARDER_RETURN_IF_ERROR(visit(*batch));
    batch = std::move(next);
    LARDER_RETURN_IF_ERROR(CheckNotInterrupted(observer));
  }
  return absl::OkStatus();
}

bool IsLeftOut(const LabelledInput& input, const Batch& batch) {
  return input.needs_full_batches() && batch.rows != input.batch_size();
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

  absl::StatusOr<TrainingThroughput> Run() {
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
    return throughput_;
  }

 private:
  absl::Status Announce() const {
    if (position_.epoch() + (position_.batches() > 0 ? 1 : 0) > options_.epochs) {
      return absl::FailedPreconditionError(
          absl::StrCat("the checkpoint is past the end of --epochs=", options_.epochs));
    }
    if (options_.input.needs_full_batches() && options_.rows % options_.input.batch_size() != 0) {
      observer_.OnWarning(absl::StrCat("the model takes only batches of ",
                                       options_.input.batch_size(),
                                       " rows, so shorter ones are left out"));
    }
    if (trainer_.steps() == 0) return absl::OkStatus();
    return observer_.OnResult(
        absl::StrCat(position_.epoch() == options_.epochs ? "Already trained" : "Resuming",
                     ": the checkpoint is at step ", trainer_.steps(), ", after ",
                     position_.epoch(), " epochs and ", position_.batches(), " batches\n"));
  }

  absl::Status RunEpoch() {
    LARDER_ASSIGN_OR_RETURN(const auto source, options_.input.ReadEpoch(position_.epoch()));
    // Skips the batches before the checkpoint. Reading them again restores the shuffle buffer's
    // state.
    for (int64_t done = 0; done < position_.batches(); ++done) {
      LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, source->Next());
      if (!batch.has_value()) {
        return absl::FailedPreconditionError(absl::StrCat(source->name(), ": ends before batch ",
                                                          position_.batches(),
                                                          ", where the checkpoint is"));
      }
      LARDER_RETURN_IF_ERROR(CheckNotInterrupted(observer_));
      observer_.OnProgress([&] {
        return absl::StrCat("Finding the checkpoint's place: ", 100 * done / position_.batches(),
                            "%");
      });
    }
    observer_.OnUnsavedWork(true);
    epoch_start_ = Clock::now();
    const int64_t rows_before = throughput_.rows;
    LARDER_RETURN_IF_ERROR(ForEachBatch(trainer_, *source, observer_,
                                        [&](const Batch& batch) { return TrainOn(batch); }));
    const double seconds = SecondsSince(epoch_start_);
    throughput_.seconds += seconds;

    const std::string summary = absl::StrFormat(
        "Epoch %d: loss %.6f, %.0f rows a second%s", position_.epoch() + 1, MeanLoss(),
        static_cast<double>(throughput_.rows - rows_before) / seconds, HitRate(trainer_));
    const int64_t finished = position_.epoch() + 1;
    position_.Clear();
    position_.set_epoch(finished);
    if (finished == options_.epochs) LARDER_RETURN_IF_ERROR(Checkpoint());
    LARDER_RETURN_IF_ERROR(observer_.OnResult(summary + "\n"));
    return EvaluateAndReport(absl::StrCat("Evaluation after epoch ", finished));
  }

  absl::Status TrainOn(const Batch& batch) {
    if (!IsLeftOut(options_.input, batch)) {
      const absl::StatusOr<double> loss = trainer_.Step(ExamplesOf(batch));
      if (!loss.ok()) return ExplainFailure(loss.status(), batch);
      position_.set_loss_sum(position_.loss_sum() + *loss * static_cast<double>(batch.rows));
      position_.set_rows(position_.rows() + batch.rows);
      throughput_.rows += batch.rows;
      AddProgress(
          trainer_.steps() - first_step_, throughput_.rows, TrainingSeconds(),
          [&] { return trainer_.Tables(); }, options_.stats);
    }
    position_.set_batches(position_.batches() + 1);
    observer_.OnProgress([&] { return ProgressText(); });
    const bool is_due = options_.checkpoint_steps > 0
                            ? trainer_.steps() - saved_steps_ >= options_.checkpoint_steps
                            : SecondsSince(saved_at_) >= seconds_between_checkpoints_;
    return is_due ? Checkpoint() : absl::OkStatus();
  }

  absl::Status ExplainFailure(absl::Status failure, const Batch& batch) const {
    const std::optional<int64_t> row = BlamedRow(failure);
    if (!row.has_value()) {
      if (const absl::Status cell = options_.input.CheckFinite(batch);
          !cell.ok() && failure.message().ends_with("not finite")) {
        failure = Annotate(failure, cell.message());
      }
      return {failure.code(), absl::StrCat("step ", trainer_.steps() + 1, ": ", failure.message(),
                                           "; the last checkpoint is at step ", saved_steps_)};
    }
    // The error message numbers rows as if the batch were not shuffled. Evaluating again with
    // another `first_row` gives a message with the blamed row's true number.
    Examples examples = ExamplesOf(batch);
    if (*row >= 0 && *row < batch.rows) examples.first_row = batch.RowInInput(*row) - *row;
    const absl::Status again = trainer_.Evaluate(examples).status();
    return options_.input.Locate(BlamedRow(again) == row ? again : failure, batch);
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
    const LabelledInput& input = *options_.eval;
    LARDER_ASSIGN_OR_RETURN(const auto source, input.ReadInOrder());
    Auc auc;
    bool has_classes = true;
    double loss_sum = 0;
    int64_t rows = 0;
    LARDER_RETURN_IF_ERROR(ForEachBatch(trainer_, *source, observer_, [&](const Batch& batch) {
      if (IsLeftOut(input, batch)) return absl::OkStatus();
      const absl::StatusOr<Evaluation> result = trainer_.Evaluate(ExamplesOf(batch));
      if (!result.ok()) return input.Locate(result.status(), batch);
      for (int64_t row = 0; row < batch.rows; ++row) {
        const float label = batch.inputs.back().values<float>()[row];
        has_classes &= label == 0 || label == 1;
        if (has_classes) auc.Add(result->scores.values<float>()[row], label == 1);
        loss_sum += result->losses.values<float>()[row];
      }
      rows += batch.rows;
      observer_.OnProgress(
          [&] { return absl::StrFormat("Evaluating: %.0f%%", 100 * batch.fraction_read); });
      return absl::OkStatus();
    }));
    const std::optional<double> area = has_classes ? auc.Area() : std::nullopt;
    return observer_.OnResult(absl::StrFormat(
        "%s: %s %.6f%s, on %d rows\n", title,
        input.loss() == Loss::kBinaryCrossEntropy ? "log loss" : "mean squared error",
        loss_sum / static_cast<double>(rows), area ? absl::StrFormat(", AUC %.6f", *area) : "",
        rows));
  }

  double TrainingSeconds() const { return throughput_.seconds + SecondsSince(epoch_start_); }

  double MeanLoss() const {
    return position_.loss_sum() / static_cast<double>(std::max<int64_t>(position_.rows(), 1));
  }

  std::string ProgressText() const {
    const double rate = static_cast<double>(throughput_.rows) / TrainingSeconds();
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
  TrainingThroughput throughput_;
  Clock::time_point epoch_start_;
  Clock::time_point saved_at_ = Clock::now();
  const int64_t first_step_ = trainer_.steps();
  int64_t saved_steps_ = trainer_.steps();
  double seconds_between_checkpoints_ = kLeastSecondsBetweenCheckpoints;
};

}  // namespace

absl::StatusOr<TrainingThroughput> TrainEpochs(const EpochLoopOptions& options,
                                               const Position& position) {
  const absl::StatusOr<TrainingThroughput> throughput = EpochLoop(options, position).Run();
  options.observer.OnUnsavedWork(false);
  LARDER_RETURN_IF_ERROR(throughput.status());
  LARDER_RETURN_IF_ERROR(CheckNotInterrupted(options.observer));
  return *throughput;
}

}  // namespace larder
