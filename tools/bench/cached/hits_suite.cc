// The suite that times the row cache when every id hits, which isolates the cost of its index.

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/bench/cached/cached_suites.h"
#include "tools/bench/cached/placement.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/time_in_turns.h"
#include "tools/cli/progress.h"

namespace larder {
namespace {

// Far more room than the working set needs, so that the cache has no cause to evict any of it.
constexpr double kRoomyCachePercent = 90;
constexpr size_t kFewestReplayedBatches = 4;
constexpr size_t kMostReplayedBatches = 64;

int64_t FetchesOf(const Model& model) { return TotalOf(model, &TableReport::store_reads); }

// Scores requests until they have brought in a tenth of the tables' rows, which is the most that a
// 10% cache could hold, and returns those batches.
absl::StatusOr<std::vector<Tensors>> ChooseWorkingSet(const Model& cached, BatchSource& requests) {
  const int64_t tenth = TotalOf(cached, &TableReport::rows) / 10;
  std::vector<Tensors> batches;
  while (batches.size() < kFewestReplayedBatches ||
         (batches.size() < kMostReplayedBatches && FetchesOf(cached) < tenth)) {
    LARDER_ASSIGN_OR_RETURN(std::optional<Batch> batch, requests.Next());
    if (!batch.has_value()) break;
    LARDER_RETURN_IF_ERROR(cached.Run(batch->inputs).status());
    batches.push_back(std::move(batch->inputs));
  }
  return batches;
}

// A cache may admit a row only once it has been missed several times.
absl::Status ReplayWhileMissesFall(const Model& cached, const std::vector<Tensors>& batches) {
  for (int64_t before = std::numeric_limits<int64_t>::max();;) {
    int64_t misses = -FetchesOf(cached);
    for (const Tensors& batch : batches) LARDER_RETURN_IF_ERROR(cached.Run(batch).status());
    misses += FetchesOf(cached);
    if (misses == 0 || misses >= std::exchange(before, misses)) return absl::OkStatus();
  }
}

absl::Status TimeHits(const Workload& workload, const BenchOptions& options, TextTable& table) {
  ProgressLine progress;
  progress.Show("Timing " + workload.name);
  LARDER_ASSIGN_OR_RETURN(const auto resident, LoadResident(workload, options.threads));
  LARDER_ASSIGN_OR_RETURN(
      const auto cached,
      LoadPlaced(workload.model, {.threads = options.threads,
                                  .device_cache = CacheSize::Percent(kRoomyCachePercent)}));
  LARDER_ASSIGN_OR_RETURN(const auto requests, OpenRequests(workload, cached));
  LARDER_ASSIGN_OR_RETURN(const std::vector<Tensors> batches, ChooseWorkingSet(*cached, *requests));
  const int64_t working_bytes = FetchesOf(*cached) * MeanRowBytes(*cached);
  LARDER_RETURN_IF_ERROR(ReplayWhileMissesFall(*cached, batches));

  const int64_t fetches = FetchesOf(*cached);
  const int64_t lookups = TotalOf(*cached, &TableReport::lookups);
  const auto contestant = [](const Model& model) {
    return InThisProcess([&model](absl::Span<const Tensor> inputs) { return model.Run(inputs); });
  };
  size_t next = 0;
  LARDER_ASSIGN_OR_RETURN(const auto times,
                          TimeInTurns(
                              {contestant(*cached), contestant(*resident)},
                              [&] { return batches[next++ % batches.size()]; }, options.seconds));
  const double cached_seconds = Percentile(times[0], 50);
  const double resident_seconds = Percentile(times[1], 50);
  table.push_back({workload.name, absl::StrCat(workload.batch_size), absl::StrCat(batches.size()),
                   absl::StrCat(working_bytes >> 20),
                   absl::StrCat(FetchesOf(*cached) - fetches, " in ",
                                TotalOf(*cached, &TableReport::lookups) - lookups),
                   FormatMilliseconds(resident_seconds), FormatMilliseconds(cached_seconds),
                   FormatPercent(resident_seconds / cached_seconds)});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TextTable> HitsSuite(const BenchOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const Workloads workloads, Workloads::Create(options));
  TextTable table = {{"Model", "Batch", "Batches replayed", "Their rows, MiB", "Misses",
                      "Resident ms", "Cached ms", "Speed"}};
  LARDER_RETURN_IF_ERROR(
      workloads.ForEach([&](const Workload& each) { return TimeHits(each, options, table); }));
  return table;
}

}  // namespace larder
