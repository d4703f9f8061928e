#include "tools/bench/harness/replacement.h"

#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

namespace larder {
namespace {

// Simulates a cache in which the row used at time t gets the rank `ranks[t]`, and the row with the
// lowest rank is evicted first.
double HitRate(absl::Span<const int64_t> ids, absl::Span<const int64_t> ranks, size_t warm_up,
               size_t slots) {
  std::unordered_map<int64_t, int64_t> rank_of;
  std::set<std::pair<int64_t, int64_t>> by_rank;
  double hits = 0;
  for (size_t time = 0; time < ids.size(); ++time) {
    const int64_t id = ids[time];
    if (const auto held = rank_of.find(id); held != rank_of.end()) {
      by_rank.erase({held->second, id});
      if (time >= warm_up) ++hits;
    } else if (by_rank.size() == slots) {
      rank_of.erase(by_rank.extract(by_rank.begin()).value().second);
    }
    by_rank.emplace(rank_of[id] = ranks[time], id);
  }
  return hits / static_cast<double>(ids.size() - warm_up);
}

}  // namespace

double LruHitRate(absl::Span<const int64_t> ids, size_t warm_up, size_t slots) {
  std::vector<int64_t> times(ids.size());
  for (int64_t time = 0; time < std::ssize(ids); ++time) times[time] = time;
  return HitRate(ids, times, warm_up, slots);
}

double BeladyHitRate(absl::Span<const int64_t> ids, size_t warm_up, size_t slots) {
  std::vector<int64_t> ranks(ids.size());
  std::unordered_map<int64_t, int64_t> next_use;
  for (int64_t time = std::ssize(ids) - 1; time >= 0; --time) {
    int64_t& next = next_use.try_emplace(ids[time], std::ssize(ids)).first->second;
    ranks[time] = -std::exchange(next, time);
  }
  return HitRate(ids, ranks, warm_up, slots);
}

}  // namespace larder
