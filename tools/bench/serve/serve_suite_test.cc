#include "tools/bench/serve/serve_suite.h"

#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gtest/gtest.h"
#include "tools/bench/serve/load.h"

namespace larder {
namespace {

TEST(ServeSuite, ReportsBothTransports) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(const TextTable table,
                              ServeSuite({.rows = 100, .seconds = 0.1, .work_dir = folder.path()}));
  ASSERT_EQ(table.size(), 11);
  EXPECT_EQ(table[5][0] + " " + table[5][2], "HTTP twice");
  EXPECT_EQ(table[10][0] + " " + table[10][2], "gRPC twice");
}

TEST(ServeCostSuite, CountsTheServersCpuTime) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(
      const TextTable table,
      ServeCostSuite({.rows = 100, .seconds = 0.1, .work_dir = folder.path()}));
  ASSERT_EQ(table.size(), 10);
  EXPECT_EQ(table[9][0] + " " + table[9][1] + " " + table[9][2], "gRPC 1 on");
  EXPECT_GT(std::stod(table[9][4]), 0);
}

TEST(FreshnessSuite, SeesAnUpdateAtEachInterval) {
  const TempFolder folder;
  LARDER_ASSERT_OK_AND_ASSIGN(const TextTable table,
                              FreshnessSuite({.rows = 100, .work_dir = folder.path()}));
  ASSERT_EQ(table.size(), 3);
  EXPECT_EQ(table[2][0] + " " + table[2][1], "1000 1");
}

TEST(OpenLoop, CountsRefusalsAndStopsAtAnyOtherError) {
  const std::vector<Caller> picky(4, [](int64_t request) {
    return request % 2 == 0 ? absl::OkStatus() : absl::ResourceExhaustedError("");
  });
  LARDER_ASSERT_OK_AND_ASSIGN(const LoadResult result, RunOpenLoop(picky, 0.01, 100'000));
  EXPECT_NEAR(result.answered.size(), 500, 100);
  EXPECT_NEAR(result.refused.size(), result.answered.size(), 1);
  const Caller broken = [](int64_t) { return absl::InternalError(""); };
  EXPECT_TRUE(absl::IsInternal(RunOpenLoop({broken}, 1, 1000).status()));
}

}  // namespace
}  // namespace larder
