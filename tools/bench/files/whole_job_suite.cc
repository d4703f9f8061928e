// The suite that times a whole larder-run process against a Python script over ONNX Runtime.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/status.h"
#include "base/thread_pool.h"
#include "device/cpu/backend.h"
#include "flow/io/formats/npy/npy.h"
#include "flow/reference/tolerance.h"
#include "tools/bench/files/files_suite.h"
#include "tools/bench/harness/disk_rate.h"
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
constexpr double kPauseSeconds = 4;

absl::StatusOr<Tensor> ReadScores(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const NpyReader file, NpyReader::Open(path));
  return file.ReadAll(DType::kFloat32);
}

// Returns the seconds that the threads take to get this much memory from the system, which is the
// least that a copy of the tables costs.
absl::StatusOr<double> TimeFirstTouch(int64_t bytes, int threads) {
  constexpr int64_t kPageBytes = 4096;
  ThreadPool pool(threads);
  LARDER_ASSIGN_OR_RETURN(const Device cpu, CpuBackend().open(0, pool));
  LARDER_ASSIGN_OR_RETURN(const Buffer memory, cpu.context->Allocate(bytes));
  const Stopwatch watch;
  pool.ParallelForRanges(bytes / kPageBytes, 1, [&](int64_t begin, int64_t end) {
    for (int64_t page = begin; page < end; ++page) memory.data()[page * kPageBytes] = std::byte{1};
  });
  return watch.seconds();
}

// Median seconds. A virtual machine may give free memory back to its host within a few seconds, and
// getting it again is slow. So larder-run is timed after a pause, and again at once.
struct WholeJobTimes {
  double script = 0;
  double after_pause = 0;
  double at_once = 0;
  double first_touch = 0;  // After a pause.
};

absl::StatusOr<WholeJobTimes> TimeWholeJobs(const Workload& workload, int64_t table_bytes,
                                            const BenchOptions& options,
                                            const WorkFolder& scratch) {
  LARDER_ASSIGN_OR_RETURN(const std::string binary, PathBesideThisBinary("larder-run"));
  const std::array outputs = {scratch.PathOf("larder.npy"), scratch.PathOf("script.npy")};
  const std::string compile_cache = scratch.PathOf("compiled");
  const std::vector<std::string> larder = {binary,
                                           workload.model,
                                           "--input=" + workload.requests,
                                           "--output=" + outputs[0],
                                           "--cache_dir=" + compile_cache,
                                           absl::StrCat("--batch_size=", workload.batch_size),
                                           absl::StrCat("--threads=", options.threads)};
  const std::vector<std::string> script = {"env",
                                           "ORT_DISABLE_TELEMETRY=1",
                                           options.python,
                                           "-c",
                                           kOnnxRuntimeJob,
                                           workload.model,
                                           workload.requests,
                                           outputs[1],
                                           absl::StrCat(workload.batch_size),
                                           absl::StrCat(options.threads)};
  const auto time = [&](const std::vector<std::string>& command, std::vector<double>& times) {
    // Every run compiles the model, as the script's does.
    LARDER_RETURN_IF_ERROR(RemovePath(compile_cache));
    LARDER_ASSIGN_OR_RETURN(const FinishedJob job, RunJob(command));
    times.push_back(job.seconds);
    return absl::OkStatus();
  };
  std::vector<double> of_script;
  std::vector<double> after_pause;
  std::vector<double> at_once;
  std::vector<double> first_touch;
  const auto pause = [&](const Stopwatch& since_memory_was_freed) {
    std::this_thread::sleep_for(std::chrono::duration<double>(
        std::min(kPauseSeconds, options.seconds) - since_memory_was_freed.seconds()));
  };
  LARDER_RETURN_IF_ERROR(RepeatFor(options.seconds, [&] {
    pause(Stopwatch());
    LARDER_ASSIGN_OR_RETURN(first_touch.emplace_back(),
                            TimeFirstTouch(table_bytes, options.threads));
    const Stopwatch since_touch;
    LARDER_RETURN_IF_ERROR(time(script, of_script));
    pause(since_touch);
    LARDER_RETURN_IF_ERROR(time(larder, after_pause));
    return time(larder, at_once);
  }));
  LARDER_ASSIGN_OR_RETURN(const Tensor ours, ReadScores(outputs[0]));
  LARDER_ASSIGN_OR_RETURN(const Tensor theirs, ReadScores(outputs[1]));
  LARDER_RETURN_IF_ERROR(Annotate(CheckWithinTolerance({ours}, {theirs}), "the answers differ"));
  return WholeJobTimes{Percentile(of_script, 50), Percentile(after_pause, 50),
                       Percentile(at_once, 50), Percentile(first_touch, 50)};
}

}  // namespace

absl::StatusOr<TextTable> WholeJobSuite(const BenchOptions& options) {
  if (options.python.empty())
    return TextTable{{"Not measured"}, {"--python must name a Python that has onnxruntime"}};
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  TextTable table = {{"Tables", "Batches", "Batch", "Script ms", "larder-run after a pause, ms",
                      "Speed-up", "Again at once, ms", "Speed-up", "First touch ms"}};
  // ONNX Runtime maps external data, but has to parse and copy tables that lie inside the model.
  for (const bool external : {true, false}) {
    const std::string name = external ? "external" : "inline";
    if (!options.Chooses(name)) continue;
    DlrmSpec spec = {.rows = options.rows};
    if (external) spec.max_file_bytes = 0;
    for (const int64_t batches : {std::max<int64_t>(options.batches / 10, 1), options.batches}) {
      LARDER_ASSIGN_OR_RETURN(const Workload workload, workloads.Dlrm("dlrm", spec, batches));
      LARDER_RETURN_IF_ERROR(BringIntoPageCache(FileOfTables(workload.model)));
      ProgressLine progress;
      progress.Show(absl::StrCat("Timing ", batches, " batches with ", name, " tables"));
      LARDER_ASSIGN_OR_RETURN(const auto seconds, TimeWholeJobs(workload, spec.TableBytes(),
                                                                options, workloads.scratch()));
      table.push_back(
          {name, absl::StrCat(batches), absl::StrCat(workload.batch_size),
           FormatMilliseconds(seconds.script), FormatMilliseconds(seconds.after_pause),
           FormatRatio(seconds.script / seconds.after_pause), FormatMilliseconds(seconds.at_once),
           FormatRatio(seconds.script / seconds.at_once), FormatMilliseconds(seconds.first_touch)});
    }
  }
  return table;
}

}  // namespace larder
