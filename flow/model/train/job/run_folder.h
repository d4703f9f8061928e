// Manages the output folder of a training job: locks it, and checks that a resumed run matches the
// checkpoint there. The folder holds:
//
//   model.onnx, model.onnx.data   the trained model, once a run has finished
//   larder.txtpb                  the trained model's config, if it has one
//   checkpoint/.lock              locked by the run that uses the folder
//   checkpoint/run.txtpb          a RunRecord, written before anything else
//   checkpoint/state/             the Trainer's folder

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_RUN_FOLDER_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_RUN_FOLDER_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/job/run.pb.h"
#include "flow/model/train/job/training_flags.h"
#include "flow/model/train/job/training_job.h"

namespace larder {

// Call the methods in the order of their declarations. Nothing is written before Claim, and no
// existing file is changed before Start. If this run does not match the checkpoint, the error is
// FailedPrecondition, and says what differs. Not thread-safe.
class RunFolder {
 public:
  // With `allow_changes`, the learning rates and the input may differ from the checkpoint's.
  // Aborted if another run has the folder.
  static absl::StatusOr<RunFolder> Open(std::string path, bool allow_changes);

  // Creates the job's trainer, with the generations and the choice of weights of an earlier run.
  absl::StatusOr<std::unique_ptr<Trainer>> CreateTrainer(const TrainingJob& job,
                                                         LoadReport& report) const;
  // Records this run's model and settings, and checks them against the checkpoint's.
  absl::Status Expect(const Trainer& trainer, const RunSettings& settings);
  // Returns the earlier run's summary of its input, if that run read the same unchanged files in
  // the same way.
  std::optional<InputSummary> SummaryWithStamp(const std::string& stamp) const;
  // Records this run's input, and checks it against the checkpoint's.
  absl::Status ExpectInput(const std::string& name, const InputSummary& summary);
  // Creates and locks the folder, unless Open has locked it. Aborted if another run got there
  // first.
  absl::Status Claim();
  // Starts the trainer in the folder, and returns how far the checkpoint had come.
  absl::StatusOr<Position> Start(Trainer& trainer);
  absl::Status Checkpoint(Trainer& trainer, const Position& position);

  std::string model_path() const { return path_ + "/model.onnx"; }
  std::vector<std::string> CheckpointFiles() const;

 private:
  RunFolder(std::string path, bool allow_changes)
      : path_(std::move(path)), allow_changes_(allow_changes) {}

  std::string checkpoint_path() const { return path_ + "/checkpoint"; }
  std::string record_path() const { return checkpoint_path() + "/run.txtpb"; }
  std::vector<ps::GenerationId> ResumedGenerations() const;
  std::vector<WeightReport> ResumedWeights() const;
  absl::Status LockAndRead();
  // Fails if the folder holds anything that a new run would overwrite.
  absl::Status CheckUnused() const;
  absl::Status WriteRecord() const;
  absl::Status Refuse(const std::string& cause, bool could_allow) const;

  std::string path_;
  bool allow_changes_;
  FileDescriptor lock_;
  std::optional<RunRecord> earlier_;
  RunRecord record_;
  bool recorded_ = false;  // Whether the record is written, with its progress.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_JOB_RUN_FOLDER_H_
