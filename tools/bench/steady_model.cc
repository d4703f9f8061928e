#include "tools/bench/steady_model.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "tools/bench/harness/measure.h"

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
                                              int64_t batch_size, RuntimeOptions options) {
  const std::optional<int64_t> budget = options.device_cache.Resolve(spec.TableBytes());
  LARDER_ASSIGN_OR_RETURN(const auto runtime, Runtime::Create(std::move(options)));
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<const Model> model, runtime->Load(path));
  if (std::ranges::any_of(model->Tables(), &TableReport::cached) != budget.has_value())
    return absl::ResourceExhaustedError("the tables are too large to be resident; lower --rows");
  SteadyModel steady(std::move(model), spec, batch_size);
  const int64_t rows_in_budget = budget.value_or(0) / (spec.width * int64_t{sizeof(float)});
  for (int64_t done = 0; done < kMaxWarmUpRounds * spec.rows &&
                         steady.Total(&TableReport::store_reads) < 2 * rows_in_budget;
       done += batch_size) {
    LARDER_RETURN_IF_ERROR(steady.model_->Run(steady.requests_.NextBatch(batch_size)).status());
  }
  return steady;
}

int64_t SteadyModel::Total(int64_t TableReport::* count) const {
  int64_t total = 0;
  for (const TableReport& table : model_->Tables()) total += table.*count;
  return total;
}

absl::Status SteadyModel::TimeBlock(bool look_ahead, BlockTimings& timings) {
  std::vector<std::vector<Tensor>> batches(kLeadingBatches + kTimedBatches + 1);
  for (std::vector<Tensor>& batch : batches) batch = requests_.NextBatch(batch_size_);
  const auto run = [&](size_t begin, size_t end) {
    for (size_t i = begin; i < end; ++i) {
      if (look_ahead && i + 1 < batches.size()) model_->Prefetch(batches[i + 1]);
      LARDER_RETURN_IF_ERROR(model_->Run(batches[i]).status());
    }
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(run(0, kLeadingBatches));
  timings.lookups -= Total(&TableReport::lookups);
  timings.fetches -= Total(&TableReport::store_reads);
  const Stopwatch watch;
  LARDER_RETURN_IF_ERROR(run(kLeadingBatches, kLeadingBatches + kTimedBatches));
  const double seconds = watch.seconds();
  timings.lookups += Total(&TableReport::lookups);
  timings.fetches += Total(&TableReport::store_reads);
  timings.block_seconds.push_back(seconds / kTimedBatches);
  timings.seconds += seconds;
  timings.batches += kTimedBatches;
  return run(batches.size() - 1, batches.size());
}

}  // namespace larder
