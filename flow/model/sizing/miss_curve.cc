#include "flow/model/sizing/miss_curve.h"

#include <algorithm>
#include <cmath>

#include "ps/cache_size.h"

namespace larder {
namespace {

double RoundUpToThreeDigits(double value) {
  const double scale = std::pow(10, 2 - std::floor(std::log10(value)));
  return std::ceil(value * scale) / scale;
}

}  // namespace

double CachePrediction::HitRate(FirstTimeMisses first_time) const {
  const double counted = first_time == FirstTimeMisses::kCounted ? 1 : 1 - first_time_ratio;
  return counted > 0 ? (1 - miss_ratio) / counted : 0;
}

// Each further byte usually gains less than the byte before, so a straight line between two caches
// understates the hit rate, and the result errs towards the larger size.
std::optional<CachePrediction> MissCurve::SmallestReaching(double hit_rate,
                                                           FirstTimeMisses first_time) const {
  const auto above = std::ranges::find_if(
      caches, [&](const CachePrediction& cache) { return cache.HitRate(first_time) >= hit_rate; });
  if (above == caches.end()) return std::nullopt;
  // The curve jumps where tables become resident.
  if (above == caches.begin() || above->resident != above[-1].resident) return *above;

  const CachePrediction& below = above[-1];
  const double needed_share = (hit_rate - below.HitRate(first_time)) /
                              (above->HitRate(first_time) - below.HitRate(first_time));
  const double percent =
      RoundUpToThreeDigits(std::lerp(below.percent, above->percent, needed_share));
  if (percent >= above->percent) return *above;
  const double share = (percent - below.percent) / (above->percent - below.percent);
  return CachePrediction{
      .bytes = *CacheSize::Percent(percent).Resolve(table_bytes),
      .percent = percent,
      .resident = below.resident,
      .miss_ratio = std::lerp(below.miss_ratio, above->miss_ratio, share),
      .first_time_ratio = std::lerp(below.first_time_ratio, above->first_time_ratio, share)};
}

}  // namespace larder
