// The output folder of a training run:
//
//   model.onnx, model.onnx.data   the result, once a run has finished
//   larder.txtpb                  its config, if it has one
//   checkpoint/.lock              locked by the run that uses the folder
//   checkpoint/run.txtpb          a RunRecord, written before anything else
//   checkpoint/state/             the Trainer's folder

#ifndef LARDER_FLOW_MODEL_TRAIN_JOB_RUN_FOLDER_H_
#define LARDER_FLOW_MODEL_TRAIN_JOB_RUN_FOLDER_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/model/train/job/labelled_input.h"
#include "flow/model/train/job/run.pb.h"
#include "flow/model/train/trainer.h"

namespace larder {

// Flags' values, by name.
using Settings = std::map<std::string, std::string>;

// Call the methods in this order. Nothing is written before Claim, and nothing is changed before
// Start. A mismatch is FailedPrecondition, and says what differs.
class RunFolder {
 public:
  // With `allow_changes`, the learning rate and the input may differ from the checkpoint's. Aborted
  // if another run has the folder.
  static absl::StatusOr<RunFolder> Open(std::string path, bool allow_changes);

  // For TrainerOptions.
  std::vector<ps::GenerationId> ResumedGenerations() const;
  std::vector<WeightReport> ResumedWeights() const;
  absl::Status Expect(const Trainer& trainer, const Settings& settings);
  // That of the earlier run, if it read these very files in the same way.
  std::optional<Survey> SurveyWithStamp(const std::string& stamp) const;
  absl::Status ExpectInput(const std::string& name, const Survey& survey);
  absl::Status Claim();
  absl::StatusOr<Position> Start(Trainer& trainer);
  absl::Status Checkpoint(Trainer& trainer, const Position& position);

  std::string model_path() const { return path_ + "/model.onnx"; }
  std::vector<std::string> CheckpointFiles() const;

 private:
  RunFolder(std::string path, bool allow_changes)
      : path_(std::move(path)), allow_changes_(allow_changes) {}

  std::string checkpoint_path() const { return path_ + "/checkpoint"; }
  std::string record_path() const { return checkpoint_path() + "/run.txtpb"; }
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
