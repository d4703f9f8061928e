#include "flow/io/formats/plot.h"

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

Plot FallingAndLevelLines() {
  return {.x_title = "Size",
          .x = {1, 9, 10, 100},
          .lines = {{"Falling", {50, 20, 20, 0}}, {"Level", {10, 10, 10, 10}}},
          .y_end = 50};
}

TEST(Plot, DrawsTextOnALogarithmicAxis) {
  const std::vector<std::string> rows = absl::StrSplit(FallingAndLevelLines().ToText(), '\n');
  ASSERT_EQ(rows.size(), 22);
  EXPECT_EQ(rows[0], "       * Falling");
  EXPECT_EQ(rows[2], "  50% |**");
  EXPECT_THAT(rows[14], testing::MatchesRegex(R"(  10% \|\.{45}\*{5}\.{14})"));
  EXPECT_THAT(rows[17], testing::MatchesRegex(R"(   0% \| {61}\*{3})"));
  // 10% lies halfway, and leaves no room for the label of 9%.
  EXPECT_THAT(rows[18], testing::MatchesRegex(R"( {7}\+-{31}\+-{30}\+)"));
  EXPECT_THAT(rows[19], testing::MatchesRegex(" +1% +10% +100%"));
}

TEST(Plot, DrawsSvg) {
  EXPECT_THAT(FallingAndLevelLines().ToSvg(),
              testing::AllOf(
                  testing::HasSubstr("points='60.0,20.0 317.6,188.0 330.0,188.0 600.0,300.0 '"),
                  testing::HasSubstr(">Level</text>"), testing::HasSubstr(">50%</text>"),
                  testing::Not(testing::HasSubstr(">9%</text>")), testing::EndsWith("</svg>\n")));
}

}  // namespace
}  // namespace larder
