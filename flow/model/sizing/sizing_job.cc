#include "flow/model/sizing/sizing_job.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "flow/io/batches/batch.h"
#include "flow/io/batches/open.h"
#include "flow/io/batches/overwrite_check.h"
#include "flow/io/formats/text_output.h"
#include "flow/model/config/find_config.h"
#include "flow/model/runtime.h"
#include "flow/model/score/scoring_input.h"
#include "flow/model/service/model_paths.h"
#include "flow/model/sizing/sizing_report.h"

namespace larder {
namespace {

absl::Status CheckSettings(const SizingJob& job) {
  if (job.model.empty() || job.input.empty())
    return absl::InvalidArgumentError("a sizing job needs a model and an input");
  if (IsPipelineFile(job.model))
    return absl::InvalidArgumentError(
        absl::StrCat(job.model, ": is a pipeline; size each of its ONNX models by itself"));
  return job.reading.batch_size.value_or(1) < 1
             ? absl::InvalidArgumentError("--batch_size must be at least 1")
             : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Model>> LoadWithoutRows(const SizingJob& job, ThreadPool& pool,
                                                             JobObserver& observer) {
  RuntimeOptions options = job.runtime;
  options.device = "cpu";
  options.pool = &pool;
  // With room for them, the tables would be resident, and be read whole in the background.
  options.device_cache = options.host_cache = CacheSize::Bytes(0);
  LARDER_ASSIGN_OR_RETURN(const std::unique_ptr<Runtime> runtime,
                          Runtime::Create(std::move(options)));
  LoadReport report;
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model,
                          runtime->Load(job.model, job.load, &report));
  observer.OnModelLoaded(report);
  return model;
}

absl::StatusOr<TextOutput> CreatePlotFile(const SizingJob& job, std::vector<std::string> read) {
  if (job.plot == "-")
    return absl::InvalidArgumentError(
        "the plot needs a file, since the report goes to standard output");
  for (std::string& config : ConfigPathsOf(job.model)) read.push_back(std::move(config));
  read.insert(read.end(), {job.model, job.load.config_path});
  LARDER_RETURN_IF_ERROR(CheckOverwritesNothing({job.plot}, read));
  return TextOutput::Create(job.plot);
}

absl::Status ReplaySample(const ScoringInput& sample, CacheSimulation& simulation,
                          JobObserver& observer) {
  const auto add = [&](absl::Span<const TableIds> lookups) { return simulation.Add(lookups); };
  while (true) {
    LARDER_ASSIGN_OR_RETURN(const std::optional<Batch> batch, sample.source->Next());
    if (!batch.has_value()) return absl::OkStatus();
    if (observer.ShouldStop()) return absl::CancelledError("interrupted");
    const absl::Status status =
        sample.model->VisitIds(batch->inputs, add, {.first_row = batch->first_row});
    if (!status.ok()) return Annotate(status, PlaceOf(status, *sample.source, *batch));
    observer.OnProgress([&] {
      std::string text = absl::StrCat(batch->first_row + batch->rows, " rows");
      if (batch->fraction_read > 0)
        absl::StrAppendFormat(&text, "; %.0f%% done", 100 * batch->fraction_read);
      return text;
    });
  }
}

}  // namespace

absl::StatusOr<MissCurve> RunSizingJob(const SizingJob& job, JobObserver& observer) {
  LARDER_RETURN_IF_ERROR(CheckSettings(job));
  std::optional<ThreadPool> own_pool;
  ThreadPool& pool =
      job.runtime.pool != nullptr
          ? *job.runtime.pool
          : own_pool.emplace(job.runtime.threads > 0 ? job.runtime.threads : UsableCores());
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model,
                          LoadWithoutRows(job, pool, observer));
  const auto simulation = CacheSimulation::Create(model->Tables(), pool, job.simulation);
  LARDER_RETURN_IF_ERROR(Annotate(simulation.status(), job.model));

  LARDER_ASSIGN_OR_RETURN(const Location input, Location::ForInput(job.input));
  LARDER_ASSIGN_OR_RETURN(const ScoringInput sample, OpenScoringInput(input, model, job.reading));
  std::optional<TextOutput> plot;
  if (!job.plot.empty()) {
    LARDER_ASSIGN_OR_RETURN(TextOutput created,
                            CreatePlotFile(job, input.Files(sample.model->signature().inputs)));
    plot.emplace(std::move(created));
  }

  LARDER_RETURN_IF_ERROR(ReplaySample(sample, **simulation, observer));
  MissCurve curve = (*simulation)->Curve();
  if (curve.lookups == 0)
    return absl::InvalidArgumentError(
        absl::StrCat(sample.source->name(), ": the sample looks up no id"));
  if (plot.has_value()) {
    LARDER_RETURN_IF_ERROR(plot->Append(PlotOf(curve).ToSvg()));
    LARDER_RETURN_IF_ERROR(plot->Commit());
  }
  return curve;
}

}  // namespace larder
