#include "flow/model/sizing/cache_simulation.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "device/cpu/row_backend.h"
#include "flow/model/sizing/distinct_counter.h"
#include "flow/model/sizing/id_sampler.h"
#include "flow/model/sizing/miniature_cache.h"

namespace larder {
namespace {

// More than the row cache spends on a row's index. It only decides which sizes are simulated, and
// at what scale.
constexpr int64_t kAmpleIndexBytes = 32;
constexpr int64_t kTablesThatShareAMiniature = 32;
constexpr int64_t kMostMiniatureBytes = int64_t{32} << 20;
constexpr size_t kMostRememberedIds = 200'000;

// Totals over the tables that can be cached.
struct TableTotals {
  int64_t count = 0;
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t widest_row_bytes = 0;
  bool all_can_be_resident = true;
};

TableTotals TotalsOf(absl::Span<const TableReport> tables) {
  TableTotals totals;
  for (const TableReport& table : tables) {
    if (table.read_whole) continue;
    const auto row_bytes = static_cast<int64_t>(table.type.RowSize(table.width));
    ++totals.count;
    totals.rows += table.rows;
    totals.bytes += table.rows * row_bytes;
    totals.widest_row_bytes = std::max(totals.widest_row_bytes, row_bytes);
    totals.all_can_be_resident &= !table.keyed && !table.has_substitute;
  }
  return totals;
}

double MiniatureBytes(const TableTotals& totals, int64_t miniature_rows) {
  const auto scale = std::max(1.0, static_cast<double>(totals.count) / kTablesThatShareAMiniature);
  const auto slot_bytes = static_cast<double>(totals.widest_row_bytes + kAmpleIndexBytes);
  return std::min<double>(static_cast<double>(miniature_rows) * slot_bytes * scale,
                          kMostMiniatureBytes);
}

// The percentages start at 1, or lower for large tables. They do not go far below the size of a
// miniature, since each smaller cache has to replay every lookup. They end where every row fits.
std::vector<double> UsualPercentages(const TableTotals& totals, double miniature_bytes) {
  const auto bytes = static_cast<double>(totals.bytes);
  const double lowest = std::min(1.0, 100 * miniature_bytes / bytes);
  const double highest =
      totals.all_can_be_resident
          ? 100
          : 100 * (1 + kAmpleIndexBytes * static_cast<double>(totals.rows) / bytes);
  std::vector<double> percentages;
  for (auto power = static_cast<int>(std::floor(std::log10(lowest)));; ++power) {
    for (const double step : {1.0, 1.5, 2.0, 3.0, 5.0, 7.0}) {
      // Dividing by an exact power gives the double that the printed percentage is parsed as.
      const double percent = power < 0 ? step / std::pow(10, -power) : step * std::pow(10, power);
      // The last size before tables become resident, up to which the curve can be interpolated.
      if (percent == 100) percentages.push_back(99);
      if (percent >= lowest) percentages.push_back(percent);
      if (percent >= highest) return percentages;
    }
  }
}

class SampledSimulation final : public CacheSimulation {
 public:
  SampledSimulation(std::vector<TableReport> tables, ThreadPool& pool)
      : tables_(std::move(tables)),
        totals_(TotalsOf(tables_)),
        pool_(pool),
        distinct_(tables_.size(), kMostRememberedIds) {
    for (size_t i = 0; i < tables_.size(); ++i) samplers_.emplace_back(tables_[i], i);
  }

  absl::Status CreateCaches(const SimulationOptions& options) {
    if (totals_.bytes == 0)
      return absl::FailedPreconditionError("the model has no table that a cache could hold");
    const double miniature_bytes = MiniatureBytes(totals_, options.miniature_rows);
    std::map<int64_t, double> percent_of_bytes;
    for (const double percent : UsualPercentages(totals_, miniature_bytes))
      percent_of_bytes[*CacheSize::Percent(percent).Resolve(totals_.bytes)] = percent;
    for (const CacheSize& size : options.more_sizes) {
      if (size.is_auto()) return absl::InvalidArgumentError("the size auto cannot be simulated");
      const int64_t bytes = *size.Resolve(totals_.bytes);
      percent_of_bytes.try_emplace(
          bytes, 100 * (static_cast<double>(bytes) / static_cast<double>(totals_.bytes)));
    }

    LARDER_ASSIGN_OR_RETURN(cpu_, CpuRowBackend().open(0, calling_thread_));
    for (const auto& [bytes, percent] : percent_of_bytes) {
      const double rate = miniature_bytes / std::max(static_cast<double>(bytes), miniature_bytes);
      const CacheSize size = rate < 1 ? CacheSize::Percent(percent) : CacheSize::Bytes(bytes);
      LARDER_ASSIGN_OR_RETURN(auto miniature,
                              MiniatureCache::Create(cpu_, calling_thread_, tables_, size, rate));
      caches_.push_back({bytes, percent, std::move(miniature)});
    }
    return absl::OkStatus();
  }

  absl::Status Add(absl::Span<const TableIds> lookups) override {
    for (const TableIds& lookup : lookups) {
      if (lookup.table < 0 || lookup.table >= std::ssize(tables_))
        return absl::InvalidArgumentError(absl::StrCat("there is no table ", lookup.table));
    }
    ranked_.resize(lookups.size());
    pool_.ParallelFor(std::ssize(lookups),
                      [&](int64_t i) { samplers_[lookups[i].table].Rank(lookups[i], ranked_[i]); });
    for (const RankedIds& lookup : ranked_) {
      lookups_ += std::ssize(lookup.ids);
      if (!tables_[lookup.table].read_whole) distinct_.Add(lookup);
    }
    std::vector<absl::Status> statuses(caches_.size());
    pool_.ParallelFor(std::ssize(caches_),
                      [&](int64_t i) { statuses[i] = caches_[i].miniature->Replay(ranked_); });
    for (const absl::Status& status : statuses) LARDER_RETURN_IF_ERROR(status);
    return absl::OkStatus();
  }

  MissCurve Curve() const override {
    const std::vector<double> distinct = distinct_.CountsAt(1);
    MissCurve curve = {
        .lookups = lookups_,
        .first_time_ratio = ShareOfLookups(std::accumulate(distinct.begin(), distinct.end(), 0.0)),
        .table_bytes = totals_.bytes};
    for (const Cache& cache : caches_) curve.caches.push_back(Predict(cache, distinct));
    return curve;
  }

 private:
  struct Cache {
    int64_t bytes = 0;
    double percent = 0;
    std::unique_ptr<MiniatureCache> miniature;
  };

  double ShareOfLookups(double count) const {
    return lookups_ == 0 ? 0 : std::clamp(count / static_cast<double>(lookups_), 0.0, 1.0);
  }

  // A miniature's own hit rate would depend on whether it happened to sample the few hottest ids.
  // Its count of misses hardly does, so the count is scaled up and compared with all lookups. And
  // only its repeated misses are used, since `distinct` knows the first-time misses better.
  CachePrediction Predict(const Cache& cache, absl::Span<const double> distinct) const {
    const MiniatureCache& miniature = *cache.miniature;
    const std::vector<double> sampled_distinct = distinct_.CountsAt(miniature.rate());
    CachePrediction prediction = {.bytes = cache.bytes, .percent = cache.percent};
    double first_time = 0;
    double repeated = 0;
    for (int i = 0; i < std::ssize(tables_); ++i) {
      if (miniature.IsResident(i)) {
        prediction.resident |= !tables_[i].read_whole;
        continue;
      }
      first_time += distinct[i];
      repeated +=
          (static_cast<double>(miniature.MissesOf(i)) - sampled_distinct[i]) / miniature.rate();
    }
    prediction.miss_ratio = ShareOfLookups(first_time + repeated);
    prediction.first_time_ratio = std::min(ShareOfLookups(first_time), prediction.miss_ratio);
    return prediction;
  }

  const std::vector<TableReport> tables_;
  const TableTotals totals_;
  ThreadPool& pool_;
  std::vector<IdSampler> samplers_;  // For each table.
  // The caches run side by side on `pool_`, so each works on its calling thread alone.
  ThreadPool calling_thread_{1};
  Device cpu_;
  std::vector<Cache> caches_;  // From the smallest to the largest.
  DistinctCounter distinct_;
  int64_t lookups_ = 0;
  std::vector<RankedIds> ranked_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CacheSimulation>> CacheSimulation::Create(
    std::vector<TableReport> tables, ThreadPool& pool, const SimulationOptions& options) {
  if (options.miniature_rows < 1)
    return absl::InvalidArgumentError("a miniature cache needs at least one row");
  auto simulation = std::make_unique<SampledSimulation>(std::move(tables), pool);
  LARDER_RETURN_IF_ERROR(simulation->CreateCaches(options));
  return simulation;
}

}  // namespace larder
