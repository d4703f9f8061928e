#include "tools/bench/inference/inference_suite.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/bench/harness/gemm_rate.h"
#include "tools/bench/inference/line_up.h"
#include "tools/bench/inference/operation_count.h"
#include "tools/bench/inference/scoreboard.h"
#include "tools/bench/inference/timed_models.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

class InferenceRun {
 public:
  explicit InferenceRun(const BenchOptions& options) : options_(options) {}

  absl::Status Time(const TimedModel& timed) {
    LARDER_ASSIGN_OR_RETURN(const LineUp line_up, Load(timed.workload, timed.is_dlrm_with_bags));
    LARDER_ASSIGN_OR_RETURN(const RequestSource requests, timed.open_requests(line_up.signature));
    return TimeEachBatchSize(timed.workload, timed.BatchSizes(line_up.signature, options_), line_up,
                             requests);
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

  absl::Status TimeEachBatchSize(const Workload& workload, const std::vector<int64_t>& sizes,
                                 const LineUp& line_up, const RequestSource& requests) {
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
  InferenceRun run(options);
  LARDER_RETURN_IF_ERROR(
      ForEachTimedModel(options, [&](const TimedModel& timed) { return run.Time(timed); }));
  return run.Results();
}

}  // namespace larder
