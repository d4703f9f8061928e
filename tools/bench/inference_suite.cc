#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "flow/synthetic/dlrm.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/contest.h"
#include "tools/bench/harness/gemm_rate.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/suites.h"
#include "tools/bench/torch_dlrm.h"
#include "tools/bench/workloads/workloads.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// The floating-point operations that the dense layers take for one input row.
double OperationsPerRow(const DlrmSpec& spec) {
  const auto mlp = [](int64_t width, const std::vector<int64_t>& hidden, int64_t last) {
    int64_t products = 0;
    for (const int64_t next : hidden) products += std::exchange(width, next) * next;
    return 2.0 * static_cast<double>(products + width * last);
  };
  const int64_t pairs = int64_t{spec.tables} * (spec.tables + 1) / 2;
  return mlp(DlrmSpec::kDenseFeatures, spec.bottom, spec.width) +
         mlp(spec.width + pairs, spec.top, 1);
}

absl::Status TimeModel(const DlrmSpec& spec, const BenchOptions& options, double gemm_rate,
                       TextTable& table) {
  const std::string name = spec.bags ? "dlrm_bags" : "dlrm";
  if (!options.Chooses(name)) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  LARDER_ASSIGN_OR_RETURN(const std::string path, workloads.DlrmFile(spec));
  ProgressLine progress;
  progress.Show("Loading " + name);
  LARDER_ASSIGN_OR_RETURN(Contest contest, Contest::Load(path, options.threads));
  const bool with_torch = spec.bags && !options.python.empty();
  if (with_torch) {
    LARDER_ASSIGN_OR_RETURN(contest.contestants.emplace_back(),
                            StartTorchDlrm(options.python, path, options.threads));
  }

  DlrmRequests requests(spec, /*seed=*/1);
  for (const int64_t batch_size : options.batch_sizes) {
    const std::string what = absl::StrCat(name, " at batch ", batch_size);
    progress.Show("Timing " + what);
    const auto times = TimeInTurns(
        contest.contestants, [&] { return requests.NextBatch(batch_size); }, options.seconds);
    if (!times.ok()) return Annotate(times.status(), what);
    const double rate =
        OperationsPerRow(spec) * static_cast<double>(batch_size) / Percentile(times->front(), 50);
    table.push_back({name, absl::StrCat(batch_size), FormatLatency((*times)[0]),
                     FormatLatency((*times)[1]), with_torch ? FormatLatency((*times)[2]) : "",
                     FormatSpeedUp(*times), absl::StrFormat("%.0f%%", 100 * rate / gemm_rate),
                     absl::StrCat(times->front().size())});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> InferenceSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const double gemm_rate,
                          MeasureGemmRate(options.threads, options.seconds / 5));
  TextTable table = {{"Model", "Batch", "Larder ms", "ONNX Runtime ms", "PyTorch ms", "Speed-up",
                      absl::StrFormat("Of %.0f GFLOP/s", gemm_rate / 1e9), "Batches"}};
  for (const bool bags : {false, true}) {
    LARDER_RETURN_IF_ERROR(
        TimeModel({.bags = bags, .rows = options.rows}, options, gemm_rate, table));
  }
  return table;
}

}  // namespace larder
