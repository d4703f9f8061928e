#include "flow/model/train/job/training_job.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/system.h"
#include "flow/io/batches/overwrite_check.h"
#include "flow/io/formats/text_output.h"
#include "flow/io/formats/text_table.h"
#include "flow/model/config/find_config.h"
#include "flow/model/report/fills.h"
#include "flow/model/report/stats.h"
#include "flow/model/service/model_paths.h"
#include "flow/model/train/job/epochs.h"
#include "flow/model/train/job/run_folder.h"

namespace larder {
namespace {

constexpr int64_t kMaxBatchSize = int64_t{1} << 24;

// The checks that need no file. Messages name the settings as larder-train's flags do.
absl::Status CheckSettings(const TrainingJob& job) {
  if (job.model.empty() || job.input.empty() || job.reading.label.empty() || job.output.empty())
    return absl::InvalidArgumentError(
        "a training job needs a model, an input, a label and an output");
  if (std::ranges::count(job.input, "-") > 0 && std::ranges::count(job.eval, "-") > 0)
    return absl::InvalidArgumentError("--input and --eval cannot both read standard input");
  if (job.epochs < 1) return absl::InvalidArgumentError("--epochs must be at least 1");
  if (job.checkpoint_steps < 0)
    return absl::InvalidArgumentError("--checkpoint_steps must not be negative");
  if (job.reading.batch_size.value_or(1) < 1 || job.reading.batch_size > kMaxBatchSize)
    return absl::InvalidArgumentError(
        absl::StrCat("--batch_size must be from 1 to ", kMaxBatchSize));
  return job.reading.columns.Parse().status();
}

std::string NoteOn(const WeightReport& weight) {
  std::vector<std::string> notes;
  if (weight.sparse) notes.emplace_back("table");
  if (!weight.alias.empty()) notes.push_back(absl::StrCat("the stored '", weight.alias, "'"));
  if (!weight.trains()) notes.push_back(weight.frozen_because);
  if (weight.padding_row.has_value())
    notes.push_back(absl::StrCat("row ", *weight.padding_row, " is padding and stays"));
  if (!weight.copy_of.empty()) {
    notes.push_back(
        absl::StrCat("a copy of '", weight.copy_of, "', which the exporter merged it with"));
  }
  return absl::StrJoin(notes, "; ");
}

absl::Status ReportWeights(const std::vector<WeightReport>& weights, JobObserver& observer) {
  for (const bool trains : {true, false}) {
    TextTable table = {{trains ? "Trained" : "Frozen", "Type", "Note"}};
    for (const WeightReport& weight : weights) {
      if (weight.trains() != trains) continue;
      table.push_back({weight.name, absl::StrCat(NameOf(weight.type), ShapeToString(weight.shape)),
                       NoteOn(weight)});
    }
    LARDER_RETURN_IF_ERROR(observer.OnResult(
        table.size() == 1 ? "Frozen: none\n\n" : FormatPlainTable(std::move(table)) + "\n"));
  }
  return absl::OkStatus();
}

// The optimizer's name, and its constants unless they are the usual ones.
std::string DescribeOptimizer(const ps::Optimizer& optimizer) {
  using ps::Optimizer;
  const auto [name, usual] =
      optimizer.kind == Optimizer::Kind::kSgd       ? std::pair("sgd", Optimizer::Sgd(0))
      : optimizer.kind == Optimizer::Kind::kAdagrad ? std::pair("adagrad", Optimizer::Adagrad(0))
                                                    : std::pair("adam", Optimizer::Adam(0));
  if (optimizer.epsilon == usual.epsilon && optimizer.beta1 == usual.beta1 &&
      optimizer.beta2 == usual.beta2)
    return name;
  return absl::StrFormat("%s(epsilon=%.15g, beta1=%.15g, beta2=%.15g)", name, optimizer.epsilon,
                         optimizer.beta1, optimizer.beta2);
}

// What a resumed run must repeat. Checkpoints store these names and values, which are those of
// larder-train's flags.
RunSettings SettingsOf(const TrainingJob& job, const Trainer& trainer, const LabelledInput& input) {
  std::vector<std::string> trained;
  std::vector<std::string> padding;
  for (const WeightReport& weight : trainer.weights()) {
    if (weight.trains()) trained.push_back(weight.name);
    if (weight.padding_row.has_value())
      padding.push_back(absl::StrCat(weight.name, "=", *weight.padding_row));
  }
  const ReadingOptions& reading = job.reading;
  RunSettings settings = {
      {"loss", job.trainer.loss == Loss::kBinaryCrossEntropy ? "bce" : "mse"},
      {"optimizer", DescribeOptimizer(job.trainer.optimizer)},
      {"learning_rate", absl::StrFormat("%.15g", job.trainer.optimizer.learning_rate)},
      {"label", reading.label},
      {"columns", absl::StrJoin(reading.columns.columns, ",")},
      {"bind", absl::StrJoin(reading.columns.bind, ",")},
      {"fill", absl::StrJoin(reading.columns.fill, ",")},
      {"hex", absl::StrJoin(reading.columns.hex, ",")},
      {"separator", reading.columns.separator},
      {"decimal", reading.columns.decimal},
      {"batch_size", absl::StrCat(input.batch_size())},
      {"trainable", absl::StrJoin(trained, ",")},
      {"padding_rows", padding.empty() ? "none" : absl::StrJoin(padding, ",")},
      {"shuffle", reading.shuffle.has_value() ? "true" : "false"}};
  if (reading.shuffle.has_value()) {
    settings["seed"] = absl::StrCat(reading.shuffle->seed);
    settings["shuffle_buffer"] = absl::StrCat(reading.shuffle->buffer_bytes);
  }
  return settings;
}

// Checks the run's model, settings and input against the checkpoint, and then claims the output
// folder.
absl::StatusOr<InputSummary> CheckAndClaimFolder(const TrainingJob& job, const Trainer& trainer,
                                                 const LabelledInput& input, RunFolder& folder,
                                                 JobObserver& observer, RunStats& stats) {
  InputSummary summary;
  LARDER_RETURN_IF_ERROR(folder.Expect(trainer, SettingsOf(job, trainer, input)));
  if (std::optional<InputSummary> known = folder.SummaryWithStamp(input.stamp())) {
    summary = *std::move(known);
  } else {
    const auto filled = std::make_shared<FillCounts>();
    LARDER_ASSIGN_OR_RETURN(summary, input.Summarize(observer, filled));
    ReportFills(*filled, observer, stats);
  }
  LARDER_RETURN_IF_ERROR(folder.ExpectInput(input.name(), summary));
  LARDER_RETURN_IF_ERROR(folder.Claim());
  return summary;
}

absl::Status ReportResult(const Trainer& trainer, const std::string& path, JobObserver& observer) {
  for (const TrainedGeneration& each : trainer.trained_generations()) {
    if (each.child == 0) continue;
    LARDER_RETURN_IF_ERROR(observer.OnResult(
        absl::StrCat("Published ", each.changed_rows, " changed rows of ", each.store_namespace,
                     "/", each.parent.number, " as ", each.store_namespace, "/", each.child, " in ",
                     each.store, "\n")));
  }
  return observer.OnResult(absl::StrCat("Wrote ", path, "\n"));
}

absl::Status WriteStats(RunStats stats, const TrainingJob& job, const Trainer& trainer,
                        TextOutput& output) {
  stats.set_peak_rss_bytes(PeakResidentBytes());
  stats.set_model_version(VersionOfModelFile(job.model));
  const std::vector<TableReport> tables = trainer.Tables();
  AddTables(tables, stats);
  stats.add_devices(tables.empty() ? job.runtime.device : tables.front().device);
  for (const TrainedGeneration& each : trainer.trained_generations()) {
    RunStats::Generation& generation = *stats.add_generations();
    generation.set_store_namespace(each.store_namespace);
    generation.set_number(each.parent.number);
  }
  if (stats.generations_size() == 1) stats.set_generation(stats.generations(0).number());
  LARDER_ASSIGN_OR_RETURN(const std::string json, FormatStats(stats));
  LARDER_RETURN_IF_ERROR(output.Append(json));
  return output.Commit();
}

}  // namespace

absl::Status RunTrainingJob(const TrainingJob& job, JobObserver& observer) {
  LARDER_RETURN_IF_ERROR(CheckSettings(job));
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  LARDER_ASSIGN_OR_RETURN(RunFolder folder, RunFolder::Open(job.output, job.allow_changes));
  TrainerOptions options = job.trainer;
  options.resumed_generations = folder.ResumedGenerations();
  options.resumed_weights = folder.ResumedWeights();
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Trainer> trainer,
                          Trainer::Create(job.model, job.runtime, options, &report));
  observer.OnModelLoaded(report);
  const auto open = [&](const Paths& paths) {
    return LabelledInput::Open(paths, trainer->signature(), job.trainer.loss, job.reading);
  };
  LARDER_ASSIGN_OR_RETURN(const LabelledInput input, open(job.input));
  std::vector<std::string> read = input.files();
  std::optional<LabelledInput> eval;
  if (!job.eval.empty()) {
    LARDER_ASSIGN_OR_RETURN(eval, open(job.eval));
    const auto filled = std::make_shared<FillCounts>();
    LARDER_RETURN_IF_ERROR(eval->Summarize(observer, filled).status());
    if (!filled->ByColumn().empty()) observer.OnWarning("--eval: " + filled->Summary());
    read.insert(read.end(), eval->files().begin(), eval->files().end());
  }
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> written,
                          trainer->FilesOfExport(folder.model_path()));
  RunStats stats;
  LARDER_ASSIGN_OR_RETURN(const InputSummary summary,
                          CheckAndClaimFolder(job, *trainer, input, folder, observer, stats));
  std::ranges::copy(folder.CheckpointFiles(), std::back_inserter(read));
  std::ranges::copy(ConfigPathsOf(job.model), std::back_inserter(read));
  read.push_back(job.trainer.load.config_path);
  if (!job.stats.empty()) written.push_back(job.stats);
  LARDER_RETURN_IF_ERROR(CheckOverwritesNothing(written, read));
  std::optional<TextOutput> stats_file;
  if (!job.stats.empty()) {
    LARDER_ASSIGN_OR_RETURN(TextOutput created, TextOutput::Create(job.stats));
    stats_file.emplace(std::move(created));
  }

  LARDER_RETURN_IF_ERROR(ReportWeights(trainer->weights(), observer));
  LARDER_ASSIGN_OR_RETURN(const Position position, folder.Start(*trainer));
  if (job.allow_changes && position.epoch() == job.epochs) {
    return absl::FailedPreconditionError(
        "--allow_changes has no epoch left to apply to; raise --epochs to train on");
  }
  stats.set_compile_cache(NameOf(report.compile_cache));
  stats.set_load_ms(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  LARDER_ASSIGN_OR_RETURN(const TrainingThroughput throughput,
                          TrainEpochs({.trainer = *trainer,
                                       .folder = folder,
                                       .input = input,
                                       .rows = summary.rows,
                                       .eval = eval ? &*eval : nullptr,
                                       .epochs = job.epochs,
                                       .checkpoint_steps = job.checkpoint_steps,
                                       .observer = observer,
                                       .stats = stats},
                                      position));
  stats.set_rows(throughput.rows);
  stats.set_run_ms(1000 * throughput.seconds);
  LARDER_RETURN_IF_ERROR(trainer->Export(folder.model_path()));
  LARDER_RETURN_IF_ERROR(ReportResult(*trainer, folder.model_path(), observer));
  return stats_file.has_value() ? WriteStats(stats, job, *trainer, *stats_file) : absl::OkStatus();
}

}  // namespace larder
