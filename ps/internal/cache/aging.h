// Decides how fast a table's use counts fade. Long memory suits ids whose popularity is steady.
// Where ids come in bursts, as users do in sessions, old counts only keep stale rows in the cache.
//
// The sign of that is regret: the rows that were refused a slot come back more often than the rows
// that were evicted. The counts are then halved in more of the tier's rounds of surveys (see
// tier.h), until the cache acts much like an LRU cache.

#ifndef LARDER_PS_INTERNAL_CACHE_AGING_H_
#define LARDER_PS_INTERNAL_CACHE_AGING_H_

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace larder::ps {

// The counters and `favours_recency` are thread-safe. The other methods need a lock.
class Aging {
 public:
  // Whether a row that is missed for the first time may evict a row whose count has faded to 0.
  bool favours_recency() const { return period_ <= kLongestPeriod / 2; }
  bool halves_in_this_round() const { return rounds_ + 1 >= period_; }
  // What a count would be with the longest period, which makes tables comparable.
  int Normalize(int uses) const {
    return uses <= 1 ? uses : 1 + (uses - 1) * kLongestPeriod / period_;
  }

  void EndRound() {
    rounds_ = halves_in_this_round() ? 0 : rounds_ + 1;
    // Rows return some time after they left, so few refusals, or the first ones, prove nothing.
    const bool significant =
        refusals * kEvictionsPerRefusal > evictions && ++significant_rounds_ > kFirstRounds;
    const auto fade = [](std::atomic<int64_t>& count) {
      return static_cast<double>(count.exchange(count / 2));
    };
    const double of_refused = fade(refused_returns) / (fade(refusals) + 8);
    const double of_evicted = (fade(evicted_returns) + 1) / (fade(evictions) + 2);
    if (!significant && ++quiet_rounds_ < kLongestPeriod) return;
    quiet_rounds_ = 0;
    const bool regret = significant && of_refused > kMinRegret * of_evicted;
    period_ = regret ? std::max(period_ / 2, 1) : std::min(period_ + 1, kLongestPeriod);
  }

  // Recent counts. A refusal is that of a row that had been missed before.
  std::atomic<int64_t> refusals = 0;
  std::atomic<int64_t> refused_returns = 0;
  std::atomic<int64_t> evictions = 0;
  std::atomic<int64_t> evicted_returns = 0;

 private:
  static constexpr int kLongestPeriod = 8;
  static constexpr double kMinRegret = 1.5;
  static constexpr int64_t kEvictionsPerRefusal = 32;
  static constexpr int64_t kFirstRounds = 4;

  std::atomic<int> period_ = kLongestPeriod;  // In rounds.
  int rounds_ = 0;                            // Since the last halving.
  int quiet_rounds_ = 0;
  int64_t significant_rounds_ = 0;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_AGING_H_
