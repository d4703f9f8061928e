#include "tools/bench/inference/timed_models.h"

#include <memory>
#include <optional>

#include "base/status.h"
#include "flow/io/batches/rows.h"
#include "flow/synthetic/dlrm_requests.h"
#include "tools/bench/workloads/workloads.h"

namespace larder {

std::vector<int64_t> TimedModel::BatchSizes(const Signature& signature,
                                            const BenchOptions& options) const {
  if (!workload.own_batch_sizes.empty()) return workload.own_batch_sizes;
  const std::optional<int64_t> fixed = FixedRowsOf(signature);
  return fixed.has_value() ? std::vector{*fixed} : options.batch_sizes;
}

absl::Status ForEachTimedModel(const BenchOptions& options,
                               absl::FunctionRef<absl::Status(const TimedModel&)> visit) {
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  LARDER_ASSIGN_OR_RETURN(const std::vector<Workload> exported, ExportedWorkloads(options));
  for (const NamedDlrm& dlrm : ChosenDlrms(options)) {
    const auto open = [&](const Signature& /*signature*/) -> RequestSource {
      return [requests = std::make_shared<DlrmRequests>(dlrm.spec, /*seed=*/1)](int64_t rows) {
        return requests->NextBatch(rows);
      };
    };
    const absl::StatusOr<std::string> file = workloads.DlrmFile(dlrm.spec);
    LARDER_RETURN_IF_ERROR(
        Annotate(file.ok() ? visit({{.name = dlrm.name, .model = *file}, dlrm.spec.bags, open})
                           : file.status(),
                 dlrm.name));
  }
  for (const Workload& workload : exported) {
    const auto open = [&](const Signature& signature) {
      return OpenRequestSource(workload, signature);
    };
    LARDER_RETURN_IF_ERROR(
        Annotate(visit({.workload = workload, .open_requests = open}), workload.name));
  }
  return absl::OkStatus();
}

}  // namespace larder
