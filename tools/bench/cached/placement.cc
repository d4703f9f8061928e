#include "tools/bench/cached/placement.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "base/status.h"
#include "flow/io/batches/open.h"
#include "flow/model/runtime.h"
#include "flow/model/score/scoring_input.h"
#include "tools/bench/harness/measure.h"

namespace larder {

absl::StatusOr<std::shared_ptr<const Model>> LoadPlaced(const std::string& path,
                                                        RuntimeOptions runtime,
                                                        const LoadOptions& load) {
  const bool cached = !runtime.device_cache.is_auto();
  LARDER_ASSIGN_OR_RETURN(const auto created, Runtime::Create(std::move(runtime)));
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model, created->Load(path, load));
  const std::vector<TableReport> tables = model->Tables();
  if (tables.empty()) return absl::FailedPreconditionError("the model has no tables");
  if (std::ranges::count(tables, cached, &TableReport::cached) == std::ssize(tables)) return model;
  return absl::FailedPreconditionError(
      cached ? "some tables are not cached"
             : "the tables are too large to be resident; lower --rows");
}

absl::Status AwaitResidence(const Model& model,
                            absl::FunctionRef<absl::StatusOr<Tensors>()> next_batch) {
  for (int64_t calls = -1; calls != TotalOf(model, &TableReport::store_calls);) {
    calls = TotalOf(model, &TableReport::store_calls);
    LARDER_ASSIGN_OR_RETURN(const Tensors batch, next_batch());
    LARDER_RETURN_IF_ERROR(model.Run(batch).status());
    LetThreadsSettle();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Model>> LoadResident(const Workload& workload, int threads) {
  LARDER_ASSIGN_OR_RETURN(auto model, LoadPlaced(workload.model, {.threads = threads}));
  LARDER_ASSIGN_OR_RETURN(const auto requests, OpenRequests(workload, model));
  LARDER_RETURN_IF_ERROR(AwaitResidence(*model, [&]() -> absl::StatusOr<Tensors> {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, requests->Next());
    if (batch.has_value()) return std::move(batch->inputs);
    return absl::FailedPreconditionError(workload.requests + ": has too few batches");
  }));
  return model;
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
    bytes += table.rows * table.width * static_cast<int64_t>(SizeOf(table.type));
  return std::max<int64_t>(bytes / std::max<int64_t>(TotalOf(model, &TableReport::rows), 1), 1);
}

}  // namespace larder
