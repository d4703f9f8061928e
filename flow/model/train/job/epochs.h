// The training job's loop over epochs and batches. It also takes checkpoints, reports progress and
// evaluates the model.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_EPOCHS_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_EPOCHS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/report/stats.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/job/run_folder.h"
#include "flow/model/train/trainer.h"

namespace larder {

// The objects that the loop works with, which it borrows, and how long it runs.
struct EpochLoopOptions {
  Trainer& trainer;
  RunFolder& folder;
  const LabelledInput& input;
  int64_t rows = 0;  // In the input, if known.
  const LabelledInput* eval = nullptr;
  int64_t epochs;
  int64_t checkpoint_steps;
  JobObserver& observer;
  RunStats& stats;  // Gets its `progress` filled in.
};

// The rows that one call of TrainEpochs trained on, and the time that took, without evaluations.
struct TrainingOutcome {
  int64_t rows = 0;
  double seconds = 0;
  double last_loss = 0;  // The mean loss of the last epoch.
};

// Trains from `position` to the end of the last epoch, and takes a checkpoint there. If the
// observer asks to stop, takes a checkpoint and returns Cancelled. Any other failure leaves the
// last checkpoint as it was.
absl::StatusOr<TrainingOutcome> TrainEpochs(const EpochLoopOptions& options,
                                            const Position& position);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_EPOCHS_H_
