#include "tools/bench/inference/inference_suite.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/harness/gemm_rate.h"
#include "tools/bench/inference/line_up.h"
#include "tools/bench/inference/operation_count.h"
#include "tools/bench/inference/scoreboard.h"
#include "tools/bench/workloads/requests.h"
#include "tools/bench/workloads/workloads.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

std::vector<int64_t> BatchSizesOf(const Workload& workload, const Signature& signature,
                                  const BenchOptions& options) {
  if (!workload.own_batch_sizes.empty()) return workload.own_batch_sizes;
  const std::optional<int64_t> fixed = RowLayout::Of(signature).fixed_rows;
  return fixed.has_value() ? std::vector{*fixed} : options.batch_sizes;
}

class InferenceRun {
 public:
  explicit InferenceRun(const BenchOptions& options) : options_(options) {}

  absl::Status TimeDlrm(const Workloads& workloads, const NamedDlrm& dlrm) {
    Workload workload = {.name = dlrm.name};
    LARDER_ASSIGN_OR_RETURN(workload.model, workloads.DlrmFile(dlrm.spec));
    LARDER_ASSIGN_OR_RETURN(const LineUp line_up, Load(workload, dlrm.spec.bags));
    DlrmRequests requests(dlrm.spec, /*seed=*/1);
    return TimeEachBatchSize(workload, line_up,
                             [&](int64_t rows) { return requests.NextBatch(rows); });
  }

  absl::Status TimeExported(const Workload& workload) {
    LARDER_ASSIGN_OR_RETURN(const LineUp line_up, Load(workload, /*is_dlrm_with_bags=*/false));
    LARDER_ASSIGN_OR_RETURN(const RequestSource requests,
                            OpenRequestSource(workload, line_up.signature));
    return TimeEachBatchSize(workload, line_up, requests);
  }

  TextTable Results() const { return LayOutScoreboard(comparisons_, gemm_rate_); }

 private:
  absl::StatusOr<LineUp> Load(const Workload& workload, bool is_dlrm_with_bags) {
    progress_.Show("Loading " + workload.name);
    // The machine may be slow for a while, so its peak is sought before each model.
    LARDER_ASSIGN_OR_RETURN(const double rate,
                            MeasureGemmRate(options_.threads, options_.seconds / 20));
    gemm_rate_ = std::max(gemm_rate_, rate);
    return LineUp::Load(workload.model, is_dlrm_with_bags, options_);
  }

  absl::Status TimeEachBatchSize(const Workload& workload, const LineUp& line_up,
                                 const RequestSource& requests) {
    const std::vector<int64_t> sizes = BatchSizesOf(workload, line_up.signature, options_);
    for (const int64_t rows : sizes) {
      progress_.Show(absl::StrCat("Timing ", workload.name, " at batch ", rows));
      Comparison comparison = {.model = workload.name,
                               .batch_size = rows,
                               .is_largest = rows == std::ranges::max(sizes),
                               .entrants = line_up.entrants};
      LARDER_ASSIGN_OR_RETURN(const Tensors example, requests(rows));
      if (const auto count = CountProductOperations(workload.model, example); count.ok())
        comparison.operations = *count;
      absl::StatusOr<std::vector<Outcome>> outcomes =
          HoldContest(line_up.contestants, [&] { return requests(rows); }, options_.seconds);
      if (!outcomes.ok()) return Annotate(outcomes.status(), absl::StrCat("at batch ", rows));
      comparison.outcomes = *std::move(outcomes);
      comparisons_.push_back(std::move(comparison));
    }
    return absl::OkStatus();
  }

  const BenchOptions& options_;
  ProgressLine progress_;
  std::vector<Comparison> comparisons_;
  double gemm_rate_ = 0;
};

}  // namespace

absl::StatusOr<TextTable> InferenceSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  LARDER_ASSIGN_OR_RETURN(const std::vector<Workload> exported, ExportedWorkloads(options));
  InferenceRun run(options);
  for (const NamedDlrm& dlrm : ChosenDlrms(options))
    LARDER_RETURN_IF_ERROR(Annotate(run.TimeDlrm(workloads, dlrm), dlrm.name));
  for (const Workload& workload : exported)
    LARDER_RETURN_IF_ERROR(Annotate(run.TimeExported(workload), workload.name));
  return run.Results();
}

}  // namespace larder
