// Trains a model on a file of labelled rows, with shuffled epochs, checkpoints and evaluation. This
// is all that larder-train does besides reading its flags.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_JOB_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_JOB_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/job/run_folder.h"
#include "flow/model/train/trainer.h"

namespace larder {

struct TrainingJob {
  std::string model;
  std::string input;
  std::string eval;  // Empty for none.
  std::string output;
  std::string stats;  // Empty for no report.
  RuntimeOptions runtime;
  TrainerOptions trainer;
  ReadingOptions reading;
  int64_t epochs = 1;
  // If 0, checkpoints go by the time.
  int64_t checkpoint_steps = 0;
  // The flags that decide the result, as they were given. The job adds those that it resolves.
  Settings settings;
  bool allow_changes = false;
};

// Resumes from the checkpoint in the output folder, if there is one. After a failure that and any
// earlier result are as they were, unless a later checkpoint has replaced it.
absl::Status RunTrainingJob(const TrainingJob& job, JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_JOB_H_
