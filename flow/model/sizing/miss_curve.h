// A miss curve gives the share of a sample's lookups that miss the row cache, for each size of the
// cache. It is a plain value, which may be read from any thread. No operation on it can fail.

#ifndef LARDER_FLOW_MODEL_SIZING_MISS_CURVE_H_
#define LARDER_FLOW_MODEL_SIZING_MISS_CURVE_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace larder {

// Whether a hit rate counts the first lookup of each id, which misses in a cache of any size.
enum class FirstTimeMisses : uint8_t { kCounted, kLeftOut };

// The prediction for one cache, which is empty at the start of the sample. Ratios and rates are
// from 0 to 1.
struct CachePrediction {
  // With kCounted, the hit rate that --stats reports. With kLeftOut, the share of hits among the
  // other lookups, or 0 if there are none.
  double HitRate(FirstTimeMisses first_time = FirstTimeMisses::kCounted) const;

  // The size, index included, in the two forms that CacheSize takes.
  int64_t bytes = 0;
  double percent = 0;
  // Whether this size makes some tables resident. They never miss, not even the first time.
  bool resident = false;
  // Shares of all lookups. The first-time misses are among the misses.
  double miss_ratio = 0;
  double first_time_ratio = 0;
};

struct MissCurve {
  // Returns the smallest cache that reaches `hit_rate`, or nullopt if none of `caches` does.
  // Between two of `caches` the result is interpolated, and rounded up to three digits of its
  // percentage. It is never smaller than the first of `caches`.
  std::optional<CachePrediction> SmallestReaching(
      double hit_rate, FirstTimeMisses first_time = FirstTimeMisses::kCounted) const;

  int64_t lookups = 0;
  // The distinct ids of the tables that can be cached, as a share of the lookups.
  double first_time_ratio = 0;
  // The size of the tables that can be cached, to which percentages refer.
  int64_t table_bytes = 0;
  std::vector<CachePrediction> caches;  // From the smallest to the largest.
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_MISS_CURVE_H_
