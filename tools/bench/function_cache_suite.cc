#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <latch>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status.h"
#include "cache/function/function_cache.h"
#include "cache/function/function_key.h"
#include "tools/bench/harness/allocation_count.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/suites.h"

namespace larder {
namespace {

constexpr size_t kFunctions = 64;
constexpr int64_t kHitsPerBlock = 100'000;
constexpr int kMinRounds = 3;

using NameAndDevice = std::pair<std::string, std::string>;

// The baseline: what a program without the function cache would use.
class LockedMap {
 public:
  void Add(const NameAndDevice& key, std::shared_ptr<const size_t> function) {
    map_[key] = std::move(function);
  }

  std::shared_ptr<const size_t> Find(const NameAndDevice& key) {
    const std::scoped_lock lock(mutex_);
    return map_.at(key);
  }

 private:
  struct Hash {
    size_t operator()(const NameAndDevice& key) const {
      return std::hash<std::string>()(key.first) * 31 + std::hash<std::string>()(key.second);
    }
  };

  std::mutex mutex_;
  std::unordered_map<NameAndDevice, std::shared_ptr<const size_t>, Hash> map_;
};

struct Tally {
  std::vector<double> seconds_per_hit;
  std::atomic<int64_t> hits = 0;
  std::atomic<int64_t> allocations = 0;
  std::atomic<int64_t> wrong = 0;
};

// `find(i)` should return i. Even a single worker runs on a new thread, because the C++ library
// skips atomic instructions until a process has two threads, and a real server always has more.
template <typename Find>
void TimeBlock(int threads, Find find, Tally& tally) {
  std::latch start(threads);
  std::vector<double> seconds(threads);
  const auto work = [&](int thread) {
    start.arrive_and_wait();
    const int64_t allocations = AllocationsOnThisThread();
    const Stopwatch watch;
    int64_t wrong = 0;
    for (int64_t hit = 0; hit < kHitsPerBlock; ++hit) {
      const size_t i = hit * (2 * thread + 1) % kFunctions;
      wrong += find(i) == i ? 0 : 1;
    }
    seconds[thread] = watch.seconds();
    tally.allocations += AllocationsOnThisThread() - allocations;
    tally.hits += kHitsPerBlock;
    tally.wrong += wrong;
  };
  std::vector<std::thread> workers(threads);
  for (int thread = 0; thread < threads; ++thread) workers[thread] = std::thread(work, thread);
  for (std::thread& worker : workers) worker.join();
  tally.seconds_per_hit.push_back(std::ranges::max(seconds) / kHitsPerBlock);
}

class HitTimer {
 public:
  absl::Status Fill() {
    for (size_t i = 0; i < kFunctions; ++i) {
      names_[i] = {absl::StrCat("/srv/models/ranking_", i, "/model.onnx"), "cpu:0"};
      keys_.emplace_back(names_[i].first, names_[i].second);
      map_.Add(names_[i], std::make_shared<size_t>(i));
      const auto build = [i] { return Cache::Built{std::make_shared<size_t>(i)}; };
      LARDER_RETURN_IF_ERROR(cache_.GetOrBuild(keys_[i], build).status());
    }
    return absl::OkStatus();
  }

  absl::Status Run(int threads, double seconds, TextTable& table) {
    constexpr std::array kLabels = {"mutex and unordered_map",
                                    "function cache, key made for the call",
                                    "function cache, key kept"};
    std::array<Tally, kLabels.size()> tallies;
    const Stopwatch watch;
    for (int round = 0; round < kMinRounds || watch.seconds() < seconds; ++round) {
      TimeBlock(threads, [&](size_t i) { return *map_.Find(names_[i]); }, tallies[0]);
      TimeBlock(
          threads, [&](size_t i) { return Hit({names_[i].first, names_[i].second}); }, tallies[1]);
      TimeBlock(threads, [&](size_t i) { return Hit(keys_[i]); }, tallies[2]);
    }
    for (size_t i = 0; i < tallies.size(); ++i) {
      const Tally& tally = tallies[i];
      if (tally.wrong > 0)
        return absl::InternalError(absl::StrCat(kLabels[i], ": a lookup failed"));
      const double median = Percentile(tally.seconds_per_hit, 50);
      table.push_back({kLabels[i], absl::StrCat(threads), absl::StrFormat("%.1f", 1e9 * median),
                       FormatRatio(Percentile(tallies[0].seconds_per_hit, 50) / median),
                       absl::StrCat(tally.allocations.load(), " in ", tally.hits.load(), " hits")});
    }
    return absl::OkStatus();
  }

 private:
  using Cache = FunctionCache<size_t>;

  size_t Hit(const FunctionKey& key) {
    const absl::StatusOr<Cache::Result> result =
        cache_.GetOrBuild(key, [] { return absl::NotFoundError("a miss"); });
    return result.ok() ? *result->function : kFunctions;
  }

  std::array<NameAndDevice, kFunctions> names_;
  std::vector<FunctionKey> keys_;
  LockedMap map_;
  Cache cache_;
};

}  // namespace

absl::StatusOr<TextTable> FunctionCacheSuite(const BenchOptions& options) {
  const int64_t allocations = AllocationsOnThisThread();
  HitTimer timer;
  LARDER_RETURN_IF_ERROR(timer.Fill());
  if (AllocationsOnThisThread() == allocations)
    return absl::InternalError("allocations are not counted");
  TextTable table = {{"Lookup", "Threads", "ns per hit", "Speed-up", "Allocations"}};
  for (const int threads : std::set{1, options.threads}) {
    LARDER_RETURN_IF_ERROR(timer.Run(threads, options.seconds / 2, table));
  }
  return table;
}

}  // namespace larder
