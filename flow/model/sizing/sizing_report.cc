#include "flow/model/sizing/sizing_report.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/numbers/sizes.h"
#include "flow/io/formats/text_table.h"

namespace larder {
namespace {

std::string RatioText(double ratio) { return absl::StrFormat("%.1f%%", 100 * ratio); }

std::string PercentText(double percent) {
  // Five digits, and never an exponent.
  const int decimals =
      percent > 0 ? std::max(4 - static_cast<int>(std::floor(std::log10(percent))), 0) : 0;
  std::string text = absl::StrFormat("%.*f", decimals, percent);
  if (decimals > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + "%";
}

std::string SizeText(const CachePrediction& cache) {
  return absl::StrCat("--device_cache=", PercentText(cache.percent), " (",
                      FormatByteSize(cache.bytes), ")");
}

std::string TableOfCaches(const MissCurve& curve) {
  TextTable table = {
      {"CACHE", "SIZE", "MISSES", "FIRST-TIME", "HIT RATE", "WITHOUT FIRST-TIME", ""}};
  for (const CachePrediction& cache : curve.caches) {
    table.push_back(
        {PercentText(cache.percent), FormatByteSize(cache.bytes), RatioText(cache.miss_ratio),
         RatioText(cache.first_time_ratio), RatioText(cache.HitRate()),
         cache.first_time_ratio < 1 ? RatioText(cache.HitRate(FirstTimeMisses::kLeftOut)) : "-",
         cache.resident ? "resident" : ""});
  }
  return FormatPlainTable(std::move(table));
}

std::string AdviceForTheSample(const MissCurve& curve, double hit_rate) {
  const std::string target = absl::StrCat("a hit rate of ", PercentText(100 * hit_rate));
  const std::optional<CachePrediction> smallest = curve.SmallestReaching(hit_rate);
  if (1 - curve.first_time_ratio < hit_rate) {
    return absl::StrCat("The sample is too short for any cache to reach ", target, ":\n",
                        RatioText(curve.first_time_ratio),
                        " of its lookups are first-time misses, which leaves at most ",
                        RatioText(1 - curve.first_time_ratio), ".\n",
                        smallest.has_value()
                            ? absl::StrCat("It takes resident tables, which never miss: ",
                                           SizeText(*smallest), ".\n")
                            : "");
  }
  if (!smallest.has_value()) {
    return absl::StrCat("No cache of up to ", FormatByteSize(curve.caches.back().bytes),
                        " reaches ", target, ".\n");
  }
  if (smallest->bytes == curve.caches.front().bytes)
    return absl::StrCat("Even the smallest of these caches reaches ", target, ": ",
                        SizeText(*smallest), ".\n");
  return absl::StrCat("The smallest size for ", target, " is ", SizeText(*smallest),
                      smallest->resident ? ", where tables are resident.\n" : ".\n");
}

// Leaving out the first-time misses flatters a cache. Some of those rows would come back later,
// and the cache would have lost most of them by then.
std::string AdviceWithoutFirstTimeMisses(const MissCurve& curve, double hit_rate) {
  const std::optional<CachePrediction> smallest =
      curve.SmallestReaching(hit_rate, FirstTimeMisses::kLeftOut);
  if (!smallest.has_value() || smallest->resident) return "";
  return absl::StrCat(
      "Without first-time misses, ", SizeText(*smallest), " has a hit rate of ",
      RatioText(smallest->HitRate(FirstTimeMisses::kLeftOut)),
      ".\nThat size is a lower bound, which grows with the length of the sample.\n");
}

}  // namespace

Plot PlotOf(const MissCurve& curve) {
  Plot plot = {.x_title = absl::StrCat("Cache size, as a share of ",
                                       FormatByteSize(curve.table_bytes), " of tables"),
               .lines = {{"All misses"}, {"First-time misses"}}};
  double highest = 0;
  for (const CachePrediction& cache : curve.caches) {
    if (cache.percent == 0) continue;  // The axis is logarithmic.
    plot.x.push_back(cache.percent);
    plot.lines[0].y.push_back(100 * cache.miss_ratio);
    plot.lines[1].y.push_back(100 * cache.first_time_ratio);
    highest = std::max(highest, 100 * cache.miss_ratio);
  }
  for (const double end : {75, 50, 25, 10, 5, 1}) {
    if (highest <= end) plot.y_end = end;
  }
  return plot;
}

std::string FormatSizingReport(const MissCurve& curve, double hit_rate) {
  return absl::StrCat(curve.lookups, curve.lookups == 1 ? " lookup in " : " lookups in ",
                      FormatByteSize(curve.table_bytes), " of tables\n\n", TableOfCaches(curve),
                      "\n", PlotOf(curve).ToText(), "\n", AdviceForTheSample(curve, hit_rate),
                      AdviceWithoutFirstTimeMisses(curve, hit_rate));
}

}  // namespace larder
