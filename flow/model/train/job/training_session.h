// Trains a model on tables in memory or on Arrow streams, which the caller hands over one at a
// time. It is to larder.Trainer what training_job.h is to larder-train.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_SESSION_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_SESSION_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/job/metrics.h"
#include "flow/model/train/job/training_job.h"

namespace larder {

class RunFolder;

// Owns the trainer, and holds the lock of the output folder. Not thread-safe.
class TrainingSession {
 public:
  // Resumes from the checkpoint in the output folder, if there is one. It ignores the job's
  // `input`, `eval`, `stats`, `epochs` and `reading.columns`, and fails as RunTrainingJob does.
  static absl::StatusOr<std::unique_ptr<TrainingSession>> Open(const TrainingJob& job,
                                                               JobObserver& observer);
  ~TrainingSession();

  const Trainer& trainer() const { return *trainer_; }
  // The model's inputs, followed by the labels and the sample weights.
  const Signature& columns() const { return columns_; }

  // Binds a table's columns, and reads no rows yet. Each of the calls below uses up its input.
  absl::StatusOr<LabelledInput> Bind(ArrowTable table, const SourceOptions& options) const;

  // Reads every row, to find a bad cell before any step is taken. See LabelledInput::Summarize.
  absl::StatusOr<InputSummary> Check(const LabelledInput& input, JobObserver& observer) {
    return input.Summarize(observer, nullptr);
  }

  // Trains on each row once, takes a checkpoint, and returns the mean loss. After a failure, the
  // steps before it stay. Cancelled, after a checkpoint, if the observer asks to stop.
  absl::StatusOr<double> TrainEpoch(const LabelledInput& input, JobObserver& observer);

  absl::StatusOr<std::vector<TaskMetrics>> Evaluate(const LabelledInput& input,
                                                    JobObserver& observer) {
    return EvaluateTasks(*trainer_, input, observer);
  }

  // Writes the trained model to the output folder, as Trainer::Export does, and returns its path.
  absl::StatusOr<std::string> Export();

 private:
  explicit TrainingSession(TrainingJob job);

  const TrainingJob job_;
  std::unique_ptr<RunFolder> folder_;
  std::unique_ptr<Trainer> trainer_;
  Signature columns_;
  int64_t epochs_ = 0;  // Finished ones, which decide how the next is shuffled.
  int64_t saved_steps_ = 0;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_SESSION_H_
