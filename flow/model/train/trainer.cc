#include "flow/model/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/model/engine.h"
#include "flow/model/train/checkpoint.pb.h"
#include "flow/model/train/objective.h"
#include "flow/model/train/plan.h"
#include "flow/model/train/result_writer.h"
#include "flow/model/train/tables/training_tables.h"
#include "flow/model/train/weights/dense_weights.h"
#include "flow/model/weights.h"
#include "flow/program/executor/executable.h"

namespace larder {
namespace {

constexpr uint32_t kCheckpointVersion = 1;

absl::Status Validate(const TrainerOptions& options) {
  LARDER_RETURN_IF_ERROR(train::ValidateTasks(options.AllTasks()));
  LARDER_RETURN_IF_ERROR(options.optimizer.Validate());
  LARDER_RETURN_IF_ERROR(Annotate(options.TableOptimizer().Validate(), "the tables' optimizer"));
  if (options.optimizer.kind == ps::Optimizer::Kind::kRowWiseAdagrad) {
    return absl::InvalidArgumentError(
        "row-wise Adagrad is only for tables; choose it as the table optimizer");
  }
  if (!(options.clip_norm.value_or(1) > 0))
    return absl::InvalidArgumentError("the norm to clip gradients at must be positive");
  if (!options.load.weights.empty())
    return absl::InvalidArgumentError("training starts from the file's own weights");
  return absl::OkStatus();
}

class CacheTrainer final : public Trainer {
 public:
  CacheTrainer(std::shared_ptr<const Engine> engine, TrainerOptions options,
               train::TrainingPlan plan, train::ResultWriter result, train::DenseWeights dense)
      : engine_(std::move(engine)),
        options_(std::move(options)),
        plan_(std::move(plan)),
        result_(std::move(result)),
        dense_(std::move(dense)) {}

  const std::vector<TaskReport>& tasks() const override { return plan_.tasks; }
  bool needs_whole_batches() const override { return plan_.needs_whole_batches; }
  bool uses_seed() const override { return plan_.programs.ports.takes_noise_key(); }
  const Signature& signature() const override { return plan_.signature; }
  const std::vector<WeightReport>& weights() const override { return plan_.weights; }
  const std::string& identity() const override { return plan_.identity; }
  const std::vector<TrainedGeneration>& trained_generations() const override {
    return result_.publisher().generations();
  }
  int64_t steps() const override { return steps_; }

  absl::StatusOr<std::string> Start(const std::string& folder) override {
    if (running_.has_value()) return absl::FailedPreconditionError("training has already started");
    Running running;
    LARDER_ASSIGN_OR_RETURN(
        running.tables, train::TrainingTables::Open(*engine_, plan_.tables,
                                                    options_.TableOptimizer(), folder, identity()));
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
    result_.publisher().SetCheckpointFolder(folder);
    return position;
  }

  void Prefetch(const Examples& examples) override {
    if (!running_.has_value() || !running_->tables->GainFromPrefetch()) return;
    // A bad batch is left for Step to report.
    const int64_t rows = RowsOf(examples);
    if (const auto given = train::TaskInputsOf(tasks(), examples, rows, rows); given.ok())
      running_->forward->Prefetch(InputsFor(examples, *given));
  }

  absl::StatusOr<double> StepInParts(absl::Span<const Examples> parts) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    if (parts.empty() || std::ranges::any_of(parts, [&](auto& part) { return RowsOf(part) == 0; }))
      return absl::InvalidArgumentError("a step needs at least one row");
    if (parts.size() > 1 && needs_whole_batches()) {
      return absl::InvalidArgumentError(
          "this model's rows may affect each other, so a step's sequences must be equally long; "
          "pad them");
    }
    // Start does not check this, since a finished run may always write its result again.
    if (!has_stepped_) LARDER_RETURN_IF_ERROR(result_.publisher().CheckCanTrainOn());
    has_stepped_ = true;
    LARDER_ASSIGN_OR_RETURN(const double loss, ComputeGradients(parts));
    if (!std::isfinite(loss)) return absl::InvalidArgumentError("the loss is not finite");
    LARDER_RETURN_IF_ERROR(dense_.CheckGradients());
    float factor = 1;
    const ps::GradientScale clip = [&](double norm_of_tables) {
      // PyTorch's clip_grad_norm_ adds the same small number.
      const double norm = std::hypot(norm_of_tables, dense_.GradientNorm()) + 1e-6;
      return factor = static_cast<float>(std::min(1.0, *options_.clip_norm / norm));
    };
    LARDER_RETURN_IF_ERROR(running_->tables->Update(
        plan_.programs.ports, outputs_, options_.clip_norm.has_value() ? clip : nullptr));
    dense_.Update(factor, ++steps_);
    return loss;
  }

  absl::StatusOr<Evaluation> Evaluate(const Examples& examples) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    LARDER_RETURN_IF_ERROR(running_->tables->FinishStep());
    const int64_t rows = RowsOf(examples);
    LARDER_ASSIGN_OR_RETURN(const train::TaskInputs given,
                            train::TaskInputsOf(tasks(), examples, rows, rows));
    LARDER_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                            Run(*running_->forward, examples, given));
    return Evaluation{outputs[graph::kScores], outputs[graph::kLosses]};
  }

  absl::Status Checkpoint(std::string_view position) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    LARDER_RETURN_IF_ERROR(dense_.CheckValues());
    outputs_.clear();
    dense_.ClearGradients();
    return running_->tables->Checkpoint(Encode(position));
  }

  absl::StatusOr<std::vector<std::string>> FilesOfExport(const std::string& path) const override {
    return result_.FilesOf(path);
  }

  absl::Status Export(const std::string& path) override {
    LARDER_RETURN_IF_ERROR(CheckStarted());
    LARDER_RETURN_IF_ERROR(running_->tables->WriteBack());
    std::map<std::string, train::WeightStream> streams = running_->tables->Streams();
    dense_.AddStreams(streams);
    return result_.Write(path, streams, running_->tables->Changes());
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

  absl::StatusOr<std::unique_ptr<program::Executable>> Prepare(
      const program::Program& program, train::TrainingTables& tables) const {
    const auto read_weight = [&](std::string_view name, const TensorView& into) {
      const auto weight = FindWeight(result_.source().model(), name, into.type, into.shape());
      return weight.ok() ? (*weight)->Read(into.data) : weight.status();
    };
    return program::Executable::Create(program, engine_->MachineWith({&tables.SourceFor(program)}),
                                       read_weight);
  }

  int64_t RowsOf(const Examples& examples) const {
    const int64_t labels = examples.labels.element_count();
    if (labels > 0 || examples.inputs.size() != signature().inputs.size())
      return (labels + std::ssize(tasks()) - 1) / std::ssize(tasks());
    return CommonRows(signature(), examples.inputs).value_or(0);
  }

  std::vector<Tensor> InputsFor(const Examples& examples, const train::TaskInputs& given) const {
    std::vector<Tensor> inputs(examples.inputs.begin(), examples.inputs.end());
    inputs.insert(inputs.end(), {given.labels, given.shares});
    dense_.AppendTo(inputs);
    return inputs;
  }

  absl::StatusOr<std::vector<Tensor>> Run(const program::Executable& executable,
                                          const Examples& examples, const train::TaskInputs& given,
                                          std::optional<int64_t> noise_key = {}) const {
    if (examples.inputs.size() != signature().inputs.size()) {
      return absl::InvalidArgumentError(absl::StrCat("the model takes ", signature().inputs.size(),
                                                     " inputs, not ", examples.inputs.size()));
    }
    std::vector<Tensor> inputs = InputsFor(examples, given);
    if (noise_key.has_value()) inputs.push_back(Tensor::Of<int64_t>({1}, {*noise_key}));
    LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                            executable.Run(inputs, {.first_row = examples.first_row}));
    engine_->WarnOfOverflow();
    LARDER_RETURN_IF_ERROR(train::CheckScores(tasks(), given, outputs[graph::kScores]));
    return outputs;
  }

  // The key depends on nothing that a kill or the cache could change. It need only differ from the
  // other keys, since the program hashes it.
  std::optional<int64_t> NoiseKey(uint64_t part) const {
    if (!uses_seed()) return std::nullopt;
    constexpr uint64_t kSeedStride = 0x9E3779B97F4A7C15;
    constexpr uint64_t kStepStride = uint64_t{1} << 24;
    return static_cast<int64_t>(options_.seed * kSeedStride + steps_ * kStepStride + part);
  }

  // Leaves the dense gradients' sums in `dense_`, and the tables' gradients in `outputs_`. Returns
  // the step's loss.
  absl::StatusOr<double> ComputeGradients(absl::Span<const Examples> parts) {
    int64_t step_rows = 0;
    for (const Examples& part : parts) step_rows += RowsOf(part);
    outputs_.clear();
    dense_.ClearGradients();
    double loss = 0;
    for (const Examples& part : parts) {
      LARDER_ASSIGN_OR_RETURN(const train::TaskInputs given,
                              train::TaskInputsOf(tasks(), part, RowsOf(part), step_rows));
      LARDER_ASSIGN_OR_RETURN(std::vector<Tensor> outputs,
                              Run(*running_->step, part, given, NoiseKey(outputs_.size())));
      outputs_.push_back(std::move(outputs));
      const absl::Span<const float> losses = outputs_.back()[graph::kLosses].values<float>();
      loss = std::inner_product(losses.begin(), losses.end(), given.shares.values<float>().begin(),
                                loss, std::plus(), std::multiplies<double>());
      LARDER_RETURN_IF_ERROR(dense_.TakeGradients(outputs_.back()));
    }
    return loss;
  }

  // What a run that resumes must not change.
  train::Checkpoint Settings() const {
    train::Checkpoint checkpoint;
    checkpoint.set_version(kCheckpointVersion);
    checkpoint.set_loss(static_cast<uint32_t>(tasks().front().loss));
    for (const Task& task : absl::MakeConstSpan(tasks()).subspan(1))
      checkpoint.add_further_losses(static_cast<uint32_t>(task.loss));
    checkpoint.set_optimizer(static_cast<uint32_t>(options_.optimizer.kind));
    if (options_.TableOptimizer().kind != options_.optimizer.kind)
      checkpoint.set_table_optimizer(static_cast<uint32_t>(options_.TableOptimizer().kind));
    return checkpoint;
  }

  std::string Encode(std::string_view position) const {
    train::Checkpoint checkpoint = Settings();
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
    const auto kinds = [](const train::Checkpoint& of) {
      return std::tuple(of.loss(),
                        std::vector(of.further_losses().begin(), of.further_losses().end()),
                        of.optimizer(), of.has_table_optimizer(), of.table_optimizer());
    };
    if (kinds(checkpoint) != kinds(Settings())) {
      return absl::FailedPreconditionError("the checkpoint has another loss or optimizer");
    }
    LARDER_RETURN_IF_ERROR(dense_.Restore(checkpoint));
    steps_ = checkpoint.steps();
    return checkpoint.position();
  }

  // Each member depends on the members above it, so the order matters for destruction.
  const std::shared_ptr<const Engine> engine_;
  const TrainerOptions options_;
  const train::TrainingPlan plan_;
  train::ResultWriter result_;
  train::DenseWeights dense_;
  std::optional<Running> running_;
  int64_t steps_ = 0;
  bool has_stepped_ = false;  // Since Start.
  // The outputs for each part of the last step. They are freed just before the next step allocates
  // as much again. Otherwise other threads would fragment the freed memory, and the heap would
  // grow.
  std::vector<std::vector<Tensor>> outputs_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Trainer>> Trainer::Create(const std::string& path,
                                                         RuntimeOptions runtime,
                                                         const TrainerOptions& options,
                                                         LoadReport* report) {
  LARDER_RETURN_IF_ERROR(Validate(options));
  if (runtime.precision != Precision::kFloat32)
    return absl::InvalidArgumentError("training runs in float32, and takes no other precision");
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Engine> engine, Engine::Create(std::move(runtime)));
  if (engine->group_size() > 1) {
    return absl::UnimplementedError(
        absl::StrCat("training runs on one device, not on the group ", engine->properties().name));
  }
  LARDER_ASSIGN_OR_RETURN(auto source, train::SourceModel::Read(path));
  LoadReport unwanted;
  absl::StatusOr<std::pair<train::TrainingPlan, train::Publisher>> planned =
      train::MakeTrainingPlan(*engine, *source, options,
                              report == nullptr ? unwanted : * report = {});
  LARDER_RETURN_IF_ERROR(Annotate(planned.status(), path));
  auto& [plan, publisher] = *planned;
  absl::StatusOr<train::DenseWeights> dense =
      train::DenseWeights::Read(*engine, source->model(), plan.programs.ports, options.optimizer);
  LARDER_RETURN_IF_ERROR(Annotate(dense.status(), path));
  std::optional<train::ScoringModel> scoring;
  if (!options.scoring_model.empty()) {
    LARDER_ASSIGN_OR_RETURN(
        scoring, train::ScoringModel::Match(options.scoring_model, *source, plan.ChangingWeights(),
                                            publisher.TableNames(),
                                            publisher.config().value_or(ModelConfig())));
  }
  train::ResultWriter result(std::move(source), std::move(scoring), std::move(publisher),
                             options.load.config_path, engine->pool());
  return std::make_unique<CacheTrainer>(std::move(engine), options, std::move(plan),
                                        std::move(result), *std::move(dense));
}

}  // namespace larder
