#include "tools/bench/python/python_suites.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "tools/bench/cached/placement.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/python/python_packages.h"
#include "tools/bench/workloads/workloads.h"

namespace larder {
namespace {

constexpr const char* kTimeRun =
#include "tools/bench/python/time_run.inc"
    ;
constexpr const char* kTimePredict =
#include "tools/bench/python/time_predict.inc"
    ;
// The requests have this many batches of the largest size.
constexpr int64_t kLargeBatches = 100;
constexpr int64_t kMaxCalls = 20'000;

absl::StatusOr<double> NumberIn(std::string_view text) {
  double number = 0;
  if (absl::SimpleAtod(text, &number)) return number;
  return absl::InternalError(absl::StrCat("the script printed '", text, "' for a number"));
}

// These two return the median seconds of a call, on the workload's first batches.
absl::StatusOr<double> TimeInCpp(const Workload& workload, int64_t calls,
                                 const std::shared_ptr<const Model>& model) {
  LARDER_ASSIGN_OR_RETURN(const auto source, OpenRequests(workload, model));
  std::vector<Batch> batches;
  while (std::ssize(batches) < calls) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, source->Next());
    if (!batch.has_value()) return absl::InternalError("the requests ended early");
    batches.push_back(*std::move(batch));
  }
  std::vector<double> seconds;
  for (const Batch& batch : batches) {
    const Stopwatch watch;
    LARDER_RETURN_IF_ERROR(model->Run(batch.inputs).status());
    seconds.push_back(watch.seconds());
  }
  return Percentile(seconds, 50);
}

absl::StatusOr<double> TimeInPython(const Workload& workload, int64_t calls, const char* package,
                                    const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(
      const FinishedJob job,
      RunJob({"env", "ORT_DISABLE_TELEMETRY=1", options.python, "-c", kTimeRun, package,
              workload.model, workload.requests, absl::StrCat(workload.batch_size),
              absl::StrCat(calls), absl::StrCat(options.threads)}));
  return NumberIn(job.out);
}

}  // namespace

absl::StatusOr<TextTable> PythonRunSuite(const BenchOptions& options) {
  if (const auto missing = UnlessPythonHas(options, "larder, onnxruntime")) return *missing;
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  LARDER_ASSIGN_OR_RETURN(Workload dlrm,
                          workloads.Dlrm("dlrm", {.rows = options.rows}, kLargeBatches));
  LARDER_ASSIGN_OR_RETURN(const auto model, LoadResident(dlrm, options.threads));
  const int64_t rows = kLargeBatches * dlrm.batch_size;
  TextTable table = {
      {"Batch", "Model::Run us", "run us", "Extra us", "ONNX Runtime's run us", "Speed-up"}};
  for (const int64_t batch_size : options.batch_sizes) {
    dlrm.batch_size = batch_size;
    const int64_t calls = std::min(rows / batch_size, kMaxCalls);
    std::vector<double> in_cpp;
    std::vector<double> in_python;
    std::vector<double> in_peer;
    LARDER_RETURN_IF_ERROR(RepeatFor(options.seconds, [&] {
      LARDER_ASSIGN_OR_RETURN(in_cpp.emplace_back(), TimeInCpp(dlrm, calls, model));
      LARDER_ASSIGN_OR_RETURN(in_python.emplace_back(),
                              TimeInPython(dlrm, calls, "larder", options));
      LARDER_ASSIGN_OR_RETURN(in_peer.emplace_back(),
                              TimeInPython(dlrm, calls, "onnxruntime", options));
      return absl::OkStatus();
    }));
    const auto microseconds = [](double seconds) { return absl::StrFormat("%.1f", 1e6 * seconds); };
    const double cpp = Percentile(in_cpp, 50);
    const double python = Percentile(in_python, 50);
    const double peer = Percentile(in_peer, 50);
    table.push_back({absl::StrCat(batch_size), microseconds(cpp), microseconds(python),
                     microseconds(python - cpp), microseconds(peer), FormatRatio(peer / python)});
  }
  return table;
}

absl::StatusOr<TextTable> PredictSuite(const BenchOptions& options) {
  if (const auto missing = UnlessPythonHas(options, "larder, pyarrow")) return *missing;
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  LARDER_ASSIGN_OR_RETURN(const Workload dlrm,
                          workloads.Dlrm("dlrm", {.rows = options.rows}, kLargeBatches));
  LARDER_ASSIGN_OR_RETURN(const FinishedJob job,
                          RunJob({options.python, "-c", kTimePredict, dlrm.model, dlrm.requests,
                                  absl::StrCat(dlrm.batch_size), absl::StrCat(options.threads),
                                  absl::StrCat(options.seconds)}));
  TextTable table;
  table.push_back({"Table", "run, rows a second", "predict", "Share"});
  for (const std::string_view line : absl::StrSplit(job.out, '\n', absl::SkipEmpty())) {
    const std::array<std::string, 3> cells = absl::StrSplit(line, '\t');
    LARDER_ASSIGN_OR_RETURN(const double run, NumberIn(cells[1]));
    LARDER_ASSIGN_OR_RETURN(const double predict, NumberIn(cells[2]));
    table.push_back({cells[0], cells[1], cells[2], FormatPercent(predict / run)});
  }
  return table;
}

}  // namespace larder
