#include "flow/model/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <numeric>
#include <ranges>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/status.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/model/config/find_config.h"
#include "flow/model/engine.h"
#include "flow/model/train/checkpoint.pb.h"
#include "flow/model/train/plan.h"
#include "flow/model/train/tables/training_tables.h"
#include "flow/model/train/weights/dense_weights.h"
#include "flow/model/weights.h"
#include "flow/program/executor/executable.h"

namespace larder {
namespace {

constexpr uint32_t kCheckpointVersion = 1;

absl::Status CheckProbabilities(absl::Span<const float> scores) {
  for (int64_t row = 0; row < std::ssize(scores); ++row) {
    if (scores[row] >= 0 && scores[row] <= 1) continue;
    if (std::isnan(scores[row])) continue;  // Reported as a loss that is not finite.
    return BlameRow(absl::InvalidArgumentError(absl::StrCat(
                        "the model gives the score ", scores[row],
                        ", but cross-entropy needs a probability; end the model in a sigmoid")),
                    row);
  }
  return absl::OkStatus();
}

bool NameOneFile(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  return !a.empty() && resolved(a) == resolved(b) && !error;
}

class CacheTrainer final : public Trainer {
 public:
  CacheTrainer(std::shared_ptr<const Engine> engine, std::unique_ptr<train::SourceModel> source,
               const TrainerOptions& options, train::TrainingPlan plan, train::DenseWeights dense)
      : engine_(std::move(engine)),
        source_(std::move(source)),
        loss_(options.loss),
        optimizer_(options.optimizer),
        config_path_(options.load.config_path),
        plan_(std::move(plan)),
        dense_(std::move(dense)) {}

  const Signature& signature() const override { return plan_.signature; }
  const std::vector<WeightReport>& weights() const override { return plan_.weights; }
  const std::string& identity() const override { return plan_.identity; }
  const std::vector<TrainedGeneration>& trained_generations() const override {
    return plan_.publisher.generations();
  }
  int64_t steps() const override { return steps_; }

  absl::StatusOr<std::string> Start(const std::string& folder) override {
    if (running_.has_value()) return absl::FailedPreconditionError("training has already started");
    Running running;
    LARDER_ASSIGN_OR_RETURN(
        running.tables,
        train::TrainingTables::Open(*engine_, plan_.tables, optimizer_, folder, identity()));
    LARDER_ASSIGN_OR_RETURN(running.step, Prepare(plan_.programs.step, *running.tables));
    LARDER_ASSIGN_OR_RETURN(running.forward, Prepare(plan_.programs.forward, *running.tables));
    absl::StatusOr<std::string> position = "";
    if (running.tables->has_checkpoint()) {
      LARDER_ASSIGN_OR_RETURN(const std::string blob, running.tables->Restore());
      position = Resume(blob);
      LARDER_RETURN_IF_ERROR(Annotate(position.status(), folder));
    } else if (running.tables->has_steps()) {
      return absl::DataLossError(
          absl::StrCat(folder,
                       ": it holds trained rows, but its checkpoint is missing; put the checkpoint "
                       "back, or remove the folder to start again"));
    } else {
      // Evicted rows are written to the overlay between checkpoints, so there must always be a
      // checkpoint to go back to.
      LARDER_RETURN_IF_ERROR(running.tables->Checkpoint(Encode("")));
    }
    running_.emplace(std::move(running));
    plan_.publisher.SetCheckpointFolder(folder);
    return position;
  }

  void Prefetch(const Examples& examples) override {
    if (running_.has_value() && running_->tables->GainFromPrefetch())
      running_->forward->Prefetch(InputsFor(examples));
  }

  absl::StatusOr<double> Step(const Examples& examples) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    if (examples.labels.element_count() == 0)
      return absl::InvalidArgumentError("a step needs at least one row");
    // Start does not check this, since a finished run may always write its result again.
    if (!has_stepped_) LARDER_RETURN_IF_ERROR(plan_.publisher.CheckCanTrainOn());
    has_stepped_ = true;
    outputs_.clear();
    LARDER_ASSIGN_OR_RETURN(outputs_, Run(*running_->step, examples));
    const absl::Span<const float> losses = outputs_[graph::kLosses].values<float>();
    const double loss =
        std::accumulate(losses.begin(), losses.end(), 0.0) / static_cast<double>(losses.size());
    if (!std::isfinite(loss)) return absl::InvalidArgumentError("the loss is not finite");
    LARDER_RETURN_IF_ERROR(dense_.CheckGradients(outputs_));
    LARDER_RETURN_IF_ERROR(running_->tables->Update(plan_.programs.ports, {&outputs_, 1}, nullptr));
    dense_.Update(outputs_, ++steps_);
    return loss;
  }

  absl::StatusOr<Evaluation> Evaluate(const Examples& examples) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, Run(*running_->forward, examples));
    return Evaluation{outputs[graph::kScores], outputs[graph::kLosses]};
  }

  absl::Status Checkpoint(std::string_view position) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    LARDER_RETURN_IF_ERROR(dense_.CheckValues());
    outputs_.clear();
    return running_->tables->Checkpoint(Encode(position));
  }

  absl::StatusOr<std::vector<std::string>> FilesOfExport(const std::string& path) const override {
    std::vector<std::string> files = {path, path + ".data"};
    for (const std::string& file : files) LARDER_RETURN_IF_ERROR(source_->CheckIsNotOwnFile(file));
    if (!plan_.publisher.config().has_value()) return files;
    const std::string& config = files.emplace_back(DefaultConfigPath(path));
    std::vector<std::string> read = ConfigPathsOf(source_->original().files.front()->path());
    read.push_back(config_path_);
    if (std::ranges::any_of(read, [&](const auto& each) { return NameOneFile(each, config); })) {
      return absl::InvalidArgumentError(config + ": is the config of the model being trained");
    }
    return files;
  }

  absl::Status Export(const std::string& path) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesOfExport(path));
    return plan_.publisher.publishes() ? WriteAndPublish(path, files) : WriteFiles(path);
  }

  std::vector<TableReport> Tables() const override {
    return running_.has_value() ? running_->tables->Reports() : std::vector<TableReport>();
  }

 private:
  struct Running {
    std::unique_ptr<train::TrainingTables> tables;
    std::unique_ptr<program::Executable> step;
    std::unique_ptr<program::Executable> forward;
  };

  absl::Status CheckStarted() const {
    if (running_.has_value()) return absl::OkStatus();
    return absl::FailedPreconditionError("training has not started");
  }

  absl::Status WriteFiles(const std::string& path) {
    LARDER_RETURN_IF_ERROR(running_->tables->WriteBack());
    std::map<std::string, train::WeightStream> streams = running_->tables->Streams();
    dense_.AddStreams(streams);
    // The config is written first, because a model without it would score with the stand-ins.
    if (const std::optional<ModelConfig>& config = plan_.publisher.config(); config.has_value())
      LARDER_RETURN_IF_ERROR(
          WriteFileAtomically(DefaultConfigPath(path), FormatModelConfig(*config)));
    return source_->Write(path, streams, &engine_->pool());
  }

  // The new generation records the hashes of the weights that it belongs to, so the model must be
  // written first. Until the generation is published, the model's files wait in a separate folder,
  // where nobody can load them with the parent generation's rows by mistake.
  absl::Status WriteAndPublish(const std::string& path, const std::vector<std::string>& files) {
    const std::filesystem::path folder = path + ".unpublished";
    const auto waiting = [&](const std::filesystem::path& file) {
      return folder / file.filename();
    };
    LARDER_RETURN_IF_ERROR(MakeFolder(folder));
    const absl::Cleanup remove = [&] { RemovePath(folder).IgnoreError(); };
    // The folder is made private, since its files may replace private files. Some file systems have
    // no modes, so errors are ignored.
    std::error_code ignored;
    std::filesystem::permissions(
        folder, std::filesystem::perms::group_all | std::filesystem::perms::others_all,
        std::filesystem::perm_options::remove, ignored);
    LARDER_RETURN_IF_ERROR(WriteFiles(waiting(path)));
    for (const std::string& file : files)
      LARDER_RETURN_IF_ERROR(CopyPermissions(file, waiting(file)));
    LARDER_ASSIGN_OR_RETURN(WeightsIdentity result, IdentifyModel(waiting(path)));
    result.notes[kModelPathNote] = path;
    LARDER_ASSIGN_OR_RETURN(const graph::OnnxModel trained, graph::ReadModel(waiting(path)));
    LARDER_RETURN_IF_ERROR(plan_.publisher.Publish(running_->tables->Changes(), trained, result));
    for (const std::string& file : std::views::reverse(files)) {
      if (std::rename(waiting(file).c_str(), file.c_str()) != 0)
        return FileErrorFromErrno(file, "replace");
    }
    return SyncFolder(folder / "..");
  }

  absl::StatusOr<std::unique_ptr<program::Executable>> Prepare(
      const program::Program& program, train::TrainingTables& tables) const {
    const auto read_weight = [&](std::string_view name, const TensorView& into) {
      const auto weight = FindWeight(source_->model(), name, into.type, into.shape());
      return weight.ok() ? (*weight)->Read(into.data) : weight.status();
    };
    return program::Executable::Create(program, engine_->MachineWith({&tables.SourceFor(program)}),
                                       read_weight);
  }

  std::vector<Tensor> InputsFor(const Examples& examples) const {
    std::vector<Tensor> inputs(examples.inputs.begin(), examples.inputs.end());
    inputs.push_back(examples.labels);
    dense_.AppendTo(inputs);
    return inputs;
  }

  absl::StatusOr<std::vector<Tensor>> Run(const program::Executable& executable,
                                          const Examples& examples) const {
    if (examples.inputs.size() != signature().inputs.size()) {
      return absl::InvalidArgumentError(absl::StrCat("the model takes ", signature().inputs.size(),
                                                     " inputs, not ", examples.inputs.size()));
    }
    if (examples.labels.type() != DType::kFloat32)
      return absl::InvalidArgumentError("the labels are not float32");
    LARDER_RETURN_IF_ERROR(CheckLabels(loss_, examples.labels.values<float>()));
    LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                            executable.Run(InputsFor(examples), {.first_row = examples.first_row}));
    engine_->WarnOfOverflow();
    if (loss_ == Loss::kBinaryCrossEntropy)
      LARDER_RETURN_IF_ERROR(CheckProbabilities(outputs[graph::kScores].values<float>()));
    return outputs;
  }

  std::string Encode(std::string_view position) const {
    train::Checkpoint checkpoint;
    checkpoint.set_version(kCheckpointVersion);
    checkpoint.set_loss(static_cast<uint32_t>(loss_));
    checkpoint.set_optimizer(static_cast<uint32_t>(optimizer_.kind));
    checkpoint.set_steps(steps_);
    checkpoint.set_position(position);
    dense_.Save(checkpoint);
    return checkpoint.SerializeAsString();
  }

  absl::StatusOr<std::string> Resume(const std::string& blob) {
    train::Checkpoint checkpoint;
    if (!checkpoint.ParseFromString(blob)) return absl::DataLossError("the checkpoint is damaged");
    if (checkpoint.version() != kCheckpointVersion) {
      return absl::FailedPreconditionError(absl::StrCat(
          "the checkpoint has format ", checkpoint.version(), ", not ", kCheckpointVersion));
    }
    if (checkpoint.loss() != static_cast<uint32_t>(loss_) ||
        checkpoint.optimizer() != static_cast<uint32_t>(optimizer_.kind)) {
      return absl::FailedPreconditionError("the checkpoint has another loss or optimizer");
    }
    LARDER_RETURN_IF_ERROR(dense_.Restore(checkpoint));
    steps_ = checkpoint.steps();
    return checkpoint.position();
  }

  // Each member depends on the members above it, so the order matters for destruction.
  const std::shared_ptr<const Engine> engine_;
  const std::unique_ptr<train::SourceModel> source_;
  const Loss loss_;
  const ps::Optimizer optimizer_;
  const std::string config_path_;
  train::TrainingPlan plan_;
  train::DenseWeights dense_;
  std::optional<Running> running_;
  int64_t steps_ = 0;
  bool has_stepped_ = false;  // Since Start.
  // The last step's outputs. They are freed just before the next step allocates as much again.
  // Otherwise other threads would fragment the freed memory, and the heap would grow.
  std::vector<Tensor> outputs_;
};

}  // namespace

absl::Status CheckLabels(Loss loss, absl::Span<const float> labels) {
  const bool bounded = loss == Loss::kBinaryCrossEntropy;
  for (int64_t row = 0; row < std::ssize(labels); ++row) {
    const float label = labels[row];
    if (bounded ? label >= 0 && label <= 1 : std::isfinite(label)) continue;
    const char* cause =
        bounded ? " is outside [0, 1], which cross-entropy needs" : " is not finite";
    return BlameRow(absl::InvalidArgumentError(absl::StrCat("the label ", label, cause)), row);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Create(const std::string& path,
                                                         RuntimeOptions runtime,
                                                         const TrainerOptions& options,
                                                         LoadReport* report) {
  LARDER_RETURN_IF_ERROR(options.optimizer.Validate());
  if (runtime.precision != Precision::kFloat32)
    return absl::InvalidArgumentError("training runs in float32, and takes no other precision");
  if (!options.load.weights.empty())
    return absl::InvalidArgumentError("training starts from the file's own weights");
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Engine> engine, Engine::Create(std::move(runtime)));
  if (engine->group_size() > 1) {
    return absl::UnimplementedError(
        absl::StrCat("training runs on one device, not on the group ", engine->properties().name));
  }
  LARDER_ASSIGN_OR_RETURN(auto source, train::SourceModel::Read(path));
  LoadReport unwanted;
  absl::StatusOr<train::TrainingPlan> plan = train::MakeTrainingPlan(
      *engine, *source, options, report == nullptr ? unwanted : * report = {});
  LARDER_RETURN_IF_ERROR(Annotate(plan.status(), path));
  absl::StatusOr<train::DenseWeights> dense =
      train::DenseWeights::Read(*engine, source->model(), plan->programs.ports, options.optimizer);
  LARDER_RETURN_IF_ERROR(Annotate(dense.status(), path));
  return std::make_unique<CacheTrainer>(std::move(engine), std::move(source), options,
                                        *std::move(plan), *std::move(dense));
}

}  // namespace larder
