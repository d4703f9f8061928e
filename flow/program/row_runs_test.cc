#include "flow/program/row_runs.h"

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::program {
namespace {

using ::testing::ElementsAre;

std::vector<Field> EachColumn(int64_t columns) {
  std::vector<Field> fields(columns);
  for (int64_t column = 0; column < columns; ++column) {
    fields[column].set_begin(column);
    fields[column].set_end(column + 1);
  }
  return fields;
}

// Column c of row r holds r / periods[c].
Tensor Stairs(int64_t rows, const std::vector<int64_t>& periods) {
  std::vector<int64_t> values;
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t period : periods) values.push_back(row / period);
  }
  return Tensor::Of<int64_t>({rows, std::ssize(periods)}, values);
}

TEST(RowRunsTest, FieldsThatChangeAtOnlySomeStartsAreRepeatedToo) {
  const std::optional<RowRuns> runs =
      FindRowRuns(EachColumn(4), {Stairs(300, {100, 200, 1, 100})}, 300, 300);
  ASSERT_TRUE(runs.has_value());
  EXPECT_THAT(runs->starts, ElementsAre(0, 100, 200));
  EXPECT_THAT(runs->repeated, ElementsAre(true, true, false, true));
}

TEST(RowRunsTest, ShortRunsTooManyRunsAndSmallSharesAreNotReported) {
  EXPECT_EQ(FindRowRuns(EachColumn(1), {Stairs(300, {7})}, 300, 300), std::nullopt);
  EXPECT_EQ(FindRowRuns(EachColumn(1), {Stairs(300, {150})}, 300, 1), std::nullopt);
  std::vector<int64_t> one_constant(40, 1);
  one_constant[0] = 300;
  EXPECT_EQ(FindRowRuns(EachColumn(40), {Stairs(300, one_constant)}, 300, 300), std::nullopt);
}

TEST(RowRunsTest, AFieldThatTheInputLacksNeverRepeats) {
  const Tensor input = Stairs(20, {20});
  EXPECT_THAT(FindRowRuns(EachColumn(2), {input}, 20, 1).value().repeated,
              ElementsAre(true, false));
  EXPECT_EQ(FindRowRuns(EachColumn(1), {input}, 21, 1), std::nullopt);
}

TEST(RowRunsTest, AFieldThatIsReportedChangesOnlyAtTheStarts) {
  std::mt19937 random(1);
  int reported = 0;
  for (int round = 0; round < 500; ++round) {
    const auto between = [&](int64_t low, int64_t high) {
      return std::uniform_int_distribution(low, high)(random);
    };
    const int64_t rows = between(1, 120);
    const Tensor input = Stairs(rows, {between(1, 130), between(1, 130), between(1, 9)});
    const absl::Span<int64_t> values = input.values<int64_t>();
    values[between(0, rows * 3 - 1)] = -1;
    const std::optional<RowRuns> runs = FindRowRuns(EachColumn(3), {input}, rows, rows);
    if (!runs.has_value()) continue;
    ++reported;
    for (int64_t i = 3; i < rows * 3; ++i) {
      if (!runs->repeated[i % 3] || values[i] == values[i - 3]) continue;
      EXPECT_THAT(runs->starts, testing::Contains(i / 3));
    }
  }
  EXPECT_GT(reported, 250);
}

}  // namespace
}  // namespace larder::program
