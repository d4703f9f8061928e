#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/bench/contest.h"
#include "tools/bench/harness/row_sampler.h"
#include "tools/bench/suites.h"
#include "tools/bench/workloads/workloads.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

absl::Status TimeExportedModel(const Workload& workload, const BenchOptions& options,
                               TextTable& table) {
  LARDER_ASSIGN_OR_RETURN(const Contest contest, Contest::Load(workload.model, options.threads));
  LARDER_ASSIGN_OR_RETURN(RowSampler sampler,
                          RowSampler::Open(workload.requests, contest.signature));
  ProgressLine progress;
  for (const int64_t batch_size : options.batch_sizes) {
    progress.Show(absl::StrCat("Timing ", workload.name, " at batch ", batch_size));
    LARDER_ASSIGN_OR_RETURN(
        const auto times,
        TimeInTurns(
            contest.contestants, [&] { return sampler.NextBatch(batch_size); }, options.seconds));
    table.push_back({workload.name, absl::StrCat(batch_size), FormatLatency(times[0]),
                     FormatLatency(times[1]), FormatSpeedUp(times), absl::StrCat(times[0].size())});
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> ModelsSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<Workload> workloads, ExportedWorkloads(options));
  TextTable table = {{"Model", "Batch", "Larder ms", "ONNX Runtime ms", "Speed-up", "Batches"}};
  for (const Workload& workload : workloads)
    LARDER_RETURN_IF_ERROR(Annotate(TimeExportedModel(workload, options, table), workload.name));
  return table;
}

}  // namespace larder
