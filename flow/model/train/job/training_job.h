// Trains a model on a file of labelled rows, with shuffled epochs, checkpoints and evaluation. This
// is all that larder-train does besides reading its flags.

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_JOB_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_JOB_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "flow/model/report/job_observer.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/trainer.h"

namespace larder {

// The settings of one job. `model`, `input` and `output` are required.
struct TrainingJob {
  // The path of the ONNX file to start from, which the job only reads.
  std::string model;
  // The labelled rows to train on: a text file, or a folder of .npy files.
  Paths input;
  // If not empty, labelled rows on which to evaluate the model before training and after each
  // epoch.
  Paths eval;
  // The folder for the checkpoint and for the trained model, model.onnx.
  std::string output;
  // If not empty, the path for a JSON report of statistics.
  std::string stats;
  RuntimeOptions runtime;
  // The job sets `resumed_generations` and `resumed_weights` itself, from the checkpoint.
  TrainerOptions trainer;
  // How both `input` and `eval` are read.
  ReadingOptions reading;
  // The total number of epochs, including those that the checkpoint has finished.
  int64_t epochs = 1;
  // The number of steps between checkpoints. If 0, checkpoints are timed: at least 30 seconds
  // apart, and further if they are slow. There is always a checkpoint after the last epoch.
  int64_t checkpoint_steps = 0;
  // Whether a resumed run may have another input or learning rates than the checkpoint. The
  // loss, the optimizer, the weights that train and `reading` must always be the same.
  bool allow_changes = false;
};

// Trains to the end of the last epoch, and writes the trained model. Resumes from the checkpoint in
// the output folder, if there is one. The job keeps no reference to its arguments afterwards. Jobs
// with different output folders may run at the same time.
//
// Cancelled, after a checkpoint, if the observer asks to stop. Aborted if another job is using the
// folder. FailedPrecondition if the job does not match the checkpoint, or if the folder holds a
// model but no checkpoint. DataLoss if the input changes during training. Also fails as Trainer's
// methods do, and for an input that cannot be read. After a failure, the folder still holds the
// latest checkpoint and any model that an earlier job wrote.
absl::Status RunTrainingJob(const TrainingJob& job, JobObserver& observer);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_TRAINING_JOB_H_
