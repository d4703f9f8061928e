#include "tools/bench/cached/placement.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/model/runtime.h"
#include "flow/model/score/scoring_input.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const Model>> LoadPlaced(const std::string& path,
                                                        RuntimeOptions runtime,
                                                        const LoadOptions& load) {
  const bool cached = !runtime.device_cache.is_auto();
  LARDER_ASSIGN_OR_RETURN(const auto created, Runtime::Create(std::move(runtime)));
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model, created->Load(path, load));
  model->WaitUntilWarm();
  const std::vector<TableReport> tables = model->Tables();
  if (tables.empty()) return absl::FailedPreconditionError("the model has no tables");
  if (std::ranges::count(tables, cached, &TableReport::cached) == std::ssize(tables)) return model;
  return absl::FailedPreconditionError(
      cached ? "some tables are not cached"
             : "the tables are too large to be resident; lower --rows");
}

absl::StatusOr<std::shared_ptr<const Model>> LoadResident(const Workload& workload, int threads) {
  return LoadPlaced(workload.model, {.threads = threads});
}

absl::StatusOr<std::unique_ptr<BatchSource>> OpenRequests(const Workload& workload,
                                                          std::shared_ptr<const Model> model) {
  LARDER_ASSIGN_OR_RETURN(const Location location, Location::ForInput(workload.requests));
  LARDER_ASSIGN_OR_RETURN(
      ScoringInput input,
      OpenScoringInput(location, std::move(model), {.batch_size = workload.batch_size}));
  return std::move(input.source);
}

int64_t TotalOf(const Model& model, int64_t TableReport::* count) {
  int64_t total = 0;
  for (const TableReport& table : model.Tables()) total += table.*count;
  return total;
}

int64_t MeanRowBytes(const Model& model) {
  int64_t bytes = 0;
  for (const TableReport& table : model.Tables())
    bytes += table.rows * static_cast<int64_t>(table.type.RowSize(table.width));
  return std::max<int64_t>(bytes / std::max<int64_t>(TotalOf(model, &TableReport::rows), 1), 1);
}

}  // namespace larder
