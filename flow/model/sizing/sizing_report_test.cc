#include "flow/model/sizing/sizing_report.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

MissCurve CurveWithATenthNew() {
  return {
      .lookups = 1000,
      .first_time_ratio = 0.1,
      .table_bytes = 100 << 20,
      .caches = {{.bytes = 1 << 20, .percent = 1, .miss_ratio = 0.5, .first_time_ratio = 0.1},
                 {.bytes = 10 << 20, .percent = 10, .miss_ratio = 0.2, .first_time_ratio = 0.1},
                 {.bytes = 50 << 20, .percent = 50, .miss_ratio = 0.12, .first_time_ratio = 0.1},
                 {.bytes = 100 << 20, .percent = 100, .resident = true}}};
}

TEST(MissCurve, InterpolatesBetweenCachesButNotUpToResidentTables) {
  MissCurve curve = CurveWithATenthNew();
  EXPECT_EQ(curve.SmallestReaching(0.3)->percent, 1);
  EXPECT_EQ(curve.SmallestReaching(0.6111)->percent, 4.34);
  EXPECT_GE(curve.SmallestReaching(0.6111)->HitRate(), 0.6111);
  EXPECT_EQ(curve.SmallestReaching(0.6111, FirstTimeMisses::kLeftOut)->percent, 2.5);
  EXPECT_EQ(curve.SmallestReaching(0.89)->percent, 100);
  curve.caches.pop_back();
  EXPECT_FALSE(curve.SmallestReaching(0.89).has_value());
}

TEST(SizingReport, NamesTheSmallestSize) {
  EXPECT_THAT(FormatSizingReport(CurveWithATenthNew(), 0.6111),
              AllOf(testing::ContainsRegex("\n10% +10 MiB +20.0% +10.0% +80.0% +88.9%"),
                    HasSubstr("* All misses"),
                    HasSubstr("hit rate of 61.11% is --device_cache=4.34% (4.3 MiB).\n"),
                    Not(HasSubstr("too short"))));
}

TEST(SizingReport, SaysWhenTheSampleIsTooShort) {
  EXPECT_THAT(FormatSizingReport(CurveWithATenthNew(), 0.95),
              AllOf(HasSubstr("too short for any cache to reach a hit rate of 95%"),
                    HasSubstr("at most 90.0%"), HasSubstr("never miss: --device_cache=100%"),
                    HasSubstr("Without first-time misses, --device_cache=37.")));
}

}  // namespace
}  // namespace larder
