// The suite that times a whole larder-run process against a Python script over ONNX Runtime.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/status.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/reference/tolerance.h"
#include "tools/bench/files/files_suite.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/workloads/workloads.h"
#include "tools/cli/process.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

constexpr const char* kOnnxRuntimeJob =
#include "tools/bench/files/onnx_runtime_job.inc"
    ;

absl::StatusOr<Tensor> ReadScores(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const NpyReader file, NpyReader::Open(path));
  return file.ReadAll(DType::kFloat32);
}

// Returns the median seconds of larder-run and of the script.
absl::StatusOr<std::array<double, 2>> TimeWholeJobs(const Workload& workload,
                                                    const BenchOptions& options,
                                                    const WorkFolder& scratch) {
  LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-run"));
  const std::array outputs = {scratch.PathOf("larder.npy"), scratch.PathOf("script.npy")};
  const std::string compile_cache = scratch.PathOf("compiled");
  const std::array<std::vector<std::string>, 2> commands = {
      {{binary, workload.model, "--input=" + workload.requests, "--output=" + outputs[0],
        "--cache_dir=" + compile_cache, absl::StrCat("--batch_size=", workload.batch_size),
        absl::StrCat("--threads=", options.threads)},
       {"env", "ORT_DISABLE_TELEMETRY=1", options.python, "-c", kOnnxRuntimeJob, workload.model,
        workload.requests, outputs[1], absl::StrCat(workload.batch_size),
        absl::StrCat(options.threads)}}};
  std::array<std::vector<double>, 2> times;
  LARDER_RETURN_IF_ERROR(RepeatFor(options.seconds, [&] {
    // Every run compiles the model, as the script's does.
    LARDER_RETURN_IF_ERROR(RemovePath(compile_cache));
    for (size_t side = 0; side < commands.size(); ++side) {
      LARDER_ASSIGN_OR_RETURN(const FinishedJob job, RunJob(commands[side]));
      times[side].push_back(job.seconds);
    }
    return absl::OkStatus();
  }));
  LARDER_ASSIGN_OR_RETURN(const Tensor ours, ReadScores(outputs[0]));
  LARDER_ASSIGN_OR_RETURN(const Tensor theirs, ReadScores(outputs[1]));
  LARDER_RETURN_IF_ERROR(Annotate(CheckWithinTolerance({ours}, {theirs}), "the answers differ"));
  return std::array{Percentile(times[0], 50), Percentile(times[1], 50)};
}

}  // namespace

absl::StatusOr<TextTable> WholeJobSuite(const BenchOptions& options) {
  if (options.python.empty())
    return TextTable{{"Not measured"}, {"--python must name a Python that has onnxruntime"}};
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  TextTable table = {{"Tables", "Batches", "Batch", "larder-run ms", "Script ms", "Speed-up"}};
  // ONNX Runtime maps external data, but has to parse and copy tables that lie inside the model.
  for (const bool external : {true, false}) {
    const std::string name = external ? "external" : "inline";
    if (!options.Chooses(name)) continue;
    DlrmSpec spec = {.rows = options.rows};
    if (external) spec.max_file_bytes = 0;
    for (const int64_t batches : {std::max<int64_t>(options.batches / 10, 1), options.batches}) {
      LARDER_ASSIGN_OR_RETURN(const Workload workload, workloads.Dlrm("dlrm", spec, batches));
      ProgressLine progress;
      progress.Show(absl::StrCat("Timing ", batches, " batches with ", name, " tables"));
      LARDER_ASSIGN_OR_RETURN(const auto seconds,
                              TimeWholeJobs(workload, options, workloads.scratch()));
      table.push_back({name, absl::StrCat(batches), absl::StrCat(workload.batch_size),
                       FormatMilliseconds(seconds[0]), FormatMilliseconds(seconds[1]),
                       FormatRatio(seconds[1] / seconds[0])});
    }
  }
  return table;
}

}  // namespace larder
