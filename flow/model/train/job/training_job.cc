#include "flow/model/train/job/training_job.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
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

// The checks that need no file. Messages name the settings as larder-train's flags do.
absl::Status CheckSettings(const TrainingJob& job) {
  if (job.model.empty() || job.input.empty() || job.output.empty())
    return absl::InvalidArgumentError("a training job needs a model, an input and an output");
  if (std::ranges::count(job.input, "-") > 0 && std::ranges::count(job.eval, "-") > 0)
    return absl::InvalidArgumentError("--input and --eval cannot both read standard input");
  if (job.epochs < 1) return absl::InvalidArgumentError("--epochs must be at least 1");
  if (job.checkpoint_steps < 0)
    return absl::InvalidArgumentError("--checkpoint_steps must not be negative");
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

// Shows which scores each label trains, unless the model has only one.
absl::Status ReportTasks(const TrainingJob& job, const std::vector<TaskReport>& tasks,
                         JobObserver& observer) {
  if (tasks.size() == 1 && tasks[0].loss != Loss::kSoftmax) return absl::OkStatus();
  TextTable table = {{"Label", "Output", "Weight"}};
  for (size_t i = 0; i < tasks.size(); ++i) {
    const TaskReport& task = tasks[i];
    std::string label = i < job.reading.labels.size() ? job.reading.labels[i] : "";
    if (label.empty()) label = task.loss == Loss::kSoftmax ? "(the first candidate)" : "(none)";
    if (task.is_in_batch) label = "(the row's own column)";
    table.push_back({label, task.output + (task.column ? absl::StrCat("[", *task.column, "]") : ""),
                     absl::StrCat(task.weight)});
  }
  return observer.OnResult(FormatPlainTable(std::move(table)) + "\n");
}

// Checks the run's model, settings and input against the checkpoint, and then claims the output
// folder.
absl::StatusOr<InputSummary> CheckAndClaimFolder(const TrainingJob& job, const Trainer& trainer,
                                                 const LabelledInput& input, RunFolder& folder,
                                                 JobObserver& observer, RunStats& stats) {
  InputSummary summary;
  LARDER_RETURN_IF_ERROR(folder.Expect(trainer, SettingsOf(trainer, job.trainer, job.reading)));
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
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Trainer> trainer,
                          folder.CreateTrainer(job, report));
  observer.OnModelLoaded(report);
  const auto open = [&](const Paths& paths) {
    return LabelledInput::Open(paths, *trainer, job.reading);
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
  LARDER_RETURN_IF_ERROR(ReportTasks(job, trainer->tasks(), observer));
  LARDER_ASSIGN_OR_RETURN(const Position position, folder.Start(*trainer));
  if (job.allow_changes && position.epoch() == job.epochs) {
    return absl::FailedPreconditionError(
        "--allow_changes has no epoch left to apply to; raise --epochs to train on");
  }
  stats.set_compile_cache(NameOf(report.compile_cache));
  stats.set_load_ms(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  LARDER_ASSIGN_OR_RETURN(const TrainingOutcome outcome,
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
  stats.set_rows(outcome.rows);
  stats.set_run_ms(1000 * outcome.seconds);
  LARDER_RETURN_IF_ERROR(trainer->Export(folder.model_path()));
  LARDER_RETURN_IF_ERROR(ReportResult(*trainer, folder.model_path(), observer));
  return stats_file.has_value() ? WriteStats(stats, job, *trainer, *stats_file) : absl::OkStatus();
}

}  // namespace larder
