#include "flow/model/train/job/training_session.h"

#include "base/status.h"
#include "flow/model/train/job/epochs.h"
#include "flow/model/train/job/run_folder.h"

namespace larder {

TrainingSession::TrainingSession(TrainingJob job) : job_(std::move(job)) {}

TrainingSession::~TrainingSession() = default;

absl::StatusOr<std::unique_ptr<TrainingSession>> TrainingSession::Open(const TrainingJob& job,
                                                                       JobObserver& observer) {
  std::unique_ptr<TrainingSession> session(new TrainingSession(job));
  LARDER_ASSIGN_OR_RETURN(RunFolder opened, RunFolder::Open(job.output, job.allow_changes));
  RunFolder& folder = *(session->folder_ = std::make_unique<RunFolder>(std::move(opened)));
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(session->trainer_, folder.CreateTrainer(job, report));
  observer.OnModelLoaded(report);
  Trainer& trainer = *session->trainer_;
  LARDER_ASSIGN_OR_RETURN(const LabelColumns columns, ColumnsFor(trainer, job.reading));
  session->columns_ = columns.signature();
  LARDER_RETURN_IF_ERROR(trainer.FilesOfExport(folder.model_path()).status());
  LARDER_RETURN_IF_ERROR(folder.Expect(trainer, SettingsOf(trainer, job.trainer, job.reading)));
  // The digest keeps a session from taking over a job's place in its input by accident.
  LARDER_RETURN_IF_ERROR(folder.ExpectInput("memory", {.digest = "tables in memory"}));
  LARDER_RETURN_IF_ERROR(folder.Claim());
  LARDER_ASSIGN_OR_RETURN(const Position position, folder.Start(trainer));
  session->epochs_ = position.epoch();
  session->saved_steps_ = trainer.steps();
  return session;
}

absl::StatusOr<LabelledInput> TrainingSession::Bind(ArrowTable table,
                                                    const SourceOptions& options) const {
  return LabelledInput::OfTable(std::move(table), *trainer_, job_.reading, options);
}

absl::StatusOr<double> TrainingSession::TrainEpoch(const LabelledInput& input,
                                                   JobObserver& observer) {
  Position position;
  position.set_epoch(epochs_);
  RunStats unwanted;
  LARDER_ASSIGN_OR_RETURN(const TrainingOutcome outcome,
                          TrainEpochs({.trainer = *trainer_,
                                       .folder = *folder_,
                                       .input = input,
                                       .epochs = epochs_ + 1,
                                       .checkpoint_steps = job_.checkpoint_steps,
                                       .observer = observer,
                                       .stats = unwanted},
                                      position));
  ++epochs_;
  saved_steps_ = trainer_->steps();
  return outcome.last_loss;
}

absl::StatusOr<std::string> TrainingSession::Export() {
  // A published result must never be ahead of the checkpoint that it could be made again from.
  if (saved_steps_ != trainer_->steps()) {
    Position position;
    position.set_epoch(epochs_);
    LARDER_RETURN_IF_ERROR(folder_->Checkpoint(*trainer_, position));
    saved_steps_ = trainer_->steps();
  }
  LARDER_RETURN_IF_ERROR(trainer_->Export(folder_->model_path()));
  return folder_->model_path();
}

}  // namespace larder
