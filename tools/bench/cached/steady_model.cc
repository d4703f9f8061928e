#include "tools/bench/cached/steady_model.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <utility>

#include "base/status.h"
#include "tools/bench/cached/placement.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/time_in_turns.h"

namespace larder {
namespace {

constexpr int kTimedBatches = 16;
// Untimed batches before each block, which start the prefetching and wake the threads.
constexpr int kLeadingBatches = 2;
// A warm-up ends in any case when each table has had this many lookups for each of its rows.
constexpr int64_t kMaxWarmUpRounds = 10;

}  // namespace

double BlockTimings::median_seconds() const { return Percentile(block_seconds, 50); }

absl::StatusOr<SteadyModel> SteadyModel::Load(const std::string& path, const DlrmSpec& spec,
                                              int64_t batch_size, RuntimeOptions options,
                                              const LoadOptions& load) {
  const std::optional<int64_t> budget = options.device_cache.Resolve(spec.TableBytes());
  LARDER_ASSIGN_OR_RETURN(const auto model, LoadPlaced(path, std::move(options), load));
  SteadyModel steady(model, spec, batch_size);
  if (!budget.has_value()) return steady;
  const int64_t rows_in_budget = *budget / MeanRowBytes(*model);
  for (int64_t done = 0; done < kMaxWarmUpRounds * spec.rows &&
                         TotalOf(*model, &TableReport::store_reads) < 2 * rows_in_budget;
       done += batch_size) {
    LARDER_RETURN_IF_ERROR(steady.model_->Run(steady.requests_.NextBatch(batch_size)).status());
  }
  return steady;
}

std::vector<Tensors> SteadyModel::NextBatches(int count) {
  std::vector<Tensors> batches(count);
  for (Tensors& batch : batches) batch = requests_.NextBatch(batch_size_);
  return batches;
}

absl::StatusOr<double> SteadyModel::TimeCallers(int callers) {
  const std::vector<Tensors> batches = NextBatches(callers * kTimedBatches);
  std::atomic<size_t> next = 0;
  std::vector<absl::Status> statuses(callers);
  const Stopwatch watch;
  {
    std::vector<std::jthread> threads;
    for (absl::Status& status : statuses) {
      threads.emplace_back([&] {
        for (size_t i = next++; i < batches.size(); i = next++)
          status.Update(model_->Run(batches[i]).status());
      });
    }
  }
  const double seconds = watch.seconds();
  for (const absl::Status& status : statuses) LARDER_RETURN_IF_ERROR(status);
  return static_cast<double>(batches.size()) / seconds;
}

absl::Status SteadyModel::TimeBlock(bool look_ahead, BlockTimings& timings) {
  const std::vector<Tensors> batches = NextBatches(kLeadingBatches + kTimedBatches + 1);
  const auto run = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (look_ahead && i + 1 < batches.size()) model_->Prefetch(batches[i + 1]);
      LARDER_RETURN_IF_ERROR(model_->Run(batches[i]).status());
    }
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(run(0, kLeadingBatches));
  timings.lookups -= TotalOf(*model_, &TableReport::lookups);
  timings.fetches -= TotalOf(*model_, &TableReport::store_reads);
  const Stopwatch watch;
  LARDER_RETURN_IF_ERROR(run(kLeadingBatches, kLeadingBatches + kTimedBatches));
  const double seconds = watch.seconds();
  timings.lookups += TotalOf(*model_, &TableReport::lookups);
  timings.fetches += TotalOf(*model_, &TableReport::store_reads);
  timings.block_seconds.push_back(seconds / kTimedBatches);
  timings.seconds += seconds;
  timings.batches += kTimedBatches;
  return run(batches.size() - 1, batches.size());
}

}  // namespace larder
