#include "flow/model/score/scoring_job.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/system.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/overwrite_check.h"
#include "flow/io/formats/text_output.h"
#include "flow/model/config/find_config.h"
#include "flow/model/model.h"
#include "flow/model/report/fills.h"
#include "flow/model/report/stats.h"
#include "flow/model/report/timeline.h"
#include "flow/model/runtime.h"
#include "flow/model/score/score.h"
#include "flow/model/score/scoring_input.h"
#include "flow/model/service/service.h"
#include "flow/sched/pipeline_file.h"

namespace larder {
namespace {

using Clock = std::chrono::steady_clock;

double MillisecondsSince(Clock::time_point start) {
  return std::round(std::chrono::duration<double, std::micro>(Clock::now() - start).count()) / 1000;
}

struct JobFiles {
  ScoringInput input;
  std::shared_ptr<const FillCounts> filled;
  std::unique_ptr<BatchSink> sink;
  std::optional<TextOutput> stats;
  std::optional<TextOutput> trace;
};

absl::Status CreateIfNamed(const std::string& path, std::optional<TextOutput>& output) {
  if (path.empty()) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(TextOutput created, TextOutput::Create(path));
  output.emplace(std::move(created));
  return absl::OkStatus();
}

// Adds the model's files that no output may overwrite: the files that the loaded model does not
// hold open, and any config that its next load would read.
absl::Status AddFilesOfModel(const ScoringJob& job, std::vector<std::string>& files) {
  const std::string& model = job.model;
  files.insert(files.end(), {model, job.load.config_path});
  if (!IsPipelineFile(model)) {
    std::ranges::copy(ConfigPathsOf(model), std::back_inserter(files));
    return absl::OkStatus();
  }
  LARDER_ASSIGN_OR_RETURN(const sched::PipelineSpec pipeline, sched::ReadPipelineFile(model));
  for (const sched::StageSpec& stage : pipeline.stages) {
    files.insert(files.end(), {stage.model, stage.loader});
    std::ranges::copy(ConfigPathsOf(stage.model), std::back_inserter(files));
  }
  return absl::OkStatus();
}

// Opens everything before the work starts, so that a bad path costs no time.
absl::StatusOr<JobFiles> OpenFiles(const ScoringJob& job, std::shared_ptr<const Model> model) {
  JobFiles files;
  SourceOptions reading = job.reading;
  if (reading.filled == nullptr) reading.filled = std::make_shared<FillCounts>();
  files.filled = reading.filled;
  LARDER_ASSIGN_OR_RETURN(const Location input, Location::ForInput(job.input));
  LARDER_ASSIGN_OR_RETURN(
      files.input, OpenScoringInput(input, std::move(model), reading, RowOrder::kGroupedByLength));
  const Signature& signature = files.input.model->signature();
  LARDER_ASSIGN_OR_RETURN(const Location output,
                          Location::ForOutput(job.output, input.kind, job.output_format));

  std::vector<std::string> read = input.Files(signature.inputs);
  std::vector<std::string> written = output.Files(signature.outputs);
  LARDER_RETURN_IF_ERROR(AddFilesOfModel(job, read));
  if (output.kind == FileKind::kNpyFolder) written.push_back(output.path);
  if (!job.stats.empty()) written.push_back(job.stats);
  if (!job.trace.empty()) written.push_back(job.trace);
  LARDER_RETURN_IF_ERROR(CheckOverwritesNothing(written, read));

  LARDER_ASSIGN_OR_RETURN(files.sink,
                          CreateSink(output, signature, files.input.source->info().kept));
  LARDER_RETURN_IF_ERROR(CreateIfNamed(job.stats, files.stats));
  LARDER_RETURN_IF_ERROR(CreateIfNamed(job.trace, files.trace));
  return files;
}

}  // namespace

absl::Status RunScoringJob(const ScoringJob& job, JobObserver& observer) {
  if (job.model.empty() || job.input.empty() || job.output.empty())
    return absl::InvalidArgumentError("a scoring job needs a model, an input and an output");
  if (job.reading.batch_size.value_or(1) < 1)
    return absl::InvalidArgumentError("--batch_size must be at least 1");
  RunStats stats;
  LoadReport report;
  RuntimeOptions runtime = job.runtime;
  if (!job.trace.empty() && runtime.trace == nullptr) runtime.trace = std::make_shared<Trace>();
  const Clock::time_point load_start = Clock::now();
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model,
                          LoadModelOrPipeline(job.model, runtime, job.load, &report));
  observer.OnModelLoaded(report);
  stats.set_load_ms(MillisecondsSince(load_start));
  stats.set_compile_cache(NameOf(report.compile_cache));

  LARDER_ASSIGN_OR_RETURN(JobFiles files, OpenFiles(job, model));
  const Clock::time_point run_start = Clock::now();
  const std::unique_ptr<BatchSink> ordered = InInputOrder(files.input.windows, *files.sink);
  LARDER_ASSIGN_OR_RETURN(const int64_t rows, ScoreAll(*files.input.model, *files.input.source,
                                                       *ordered, observer, &stats));
  stats.set_run_ms(MillisecondsSince(run_start));
  stats.set_rows(rows);
  ReportFills(*files.filled, observer, stats);
  stats.set_peak_rss_bytes(PeakResidentBytes());
  AddModel(job.model, *files.input.model, stats);

  if (files.stats.has_value()) {
    LARDER_ASSIGN_OR_RETURN(const std::string json, FormatStats(stats));
    LARDER_RETURN_IF_ERROR(files.stats->Append(json));
  }
  if (files.trace.has_value())
    LARDER_RETURN_IF_ERROR(files.trace->Append(FormatTimeline(*runtime.trace)));
  // The output comes last, so that no failure leaves a new output behind.
  if (files.stats.has_value()) LARDER_RETURN_IF_ERROR(files.stats->Commit());
  if (files.trace.has_value()) LARDER_RETURN_IF_ERROR(files.trace->Commit());
  return files.sink->Commit();
}

}  // namespace larder
