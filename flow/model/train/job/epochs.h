// The training loop, with its checkpoints, progress and evaluation.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_EPOCHS_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_EPOCHS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/job/run_folder.h"
#include "flow/model/train/trainer.h"

namespace larder {

struct Course {
  Trainer& trainer;
  RunFolder& folder;
  const LabelledInput& input;
  int64_t rows;               // In the input.
  const LabelledInput* eval;  // May be null.
  int64_t epochs;
  int64_t checkpoint_steps;
  JobObserver& observer;
};

// From the first batch in to the last batch out, without evaluations.
struct Work {
  int64_t rows = 0;
  double seconds = 0;
};

// Trains from `position` to the end of the last epoch, and takes a checkpoint there. Cancelled,
// after a checkpoint, if it is interrupted. Any other failure leaves the last checkpoint.
absl::StatusOr<Work> TrainEpochs(const Course& course, const Position& position);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_EPOCHS_H_
