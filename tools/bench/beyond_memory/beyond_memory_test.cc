#include <cstdint>
#include <string>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/bench/beyond_memory/beyond_memory_suite.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

constexpr char kServer[] = "tools/larder-serve";

// This also shows that larder-serve saves its hot ids without a flag that asks it to.
TEST(BeyondMemorySuite, RunsEveryContestantAndLeavesNoFiles) {
  const TempFolder folder;
  const absl::StatusOr<TextTable> table = BeyondMemorySuite(
      {.seconds = 0.1, .work_dir = folder.path(), .table_bytes = 16 << 20, .server = kServer});
  EXPECT_TRUE(folder.List().empty());
  if (absl::IsFailedPrecondition(table.status())) GTEST_SKIP() << table.status();  // On a tmpfs.
  LARDER_ASSERT_OK(table);
  ASSERT_EQ(table->size(), 7);
  for (int row = 1; row < 6; ++row) EXPECT_GE(std::stoll(table->at(row)[3]), 2048);
  EXPECT_GT(std::stod(table->at(4)[6]), 0);
}

TEST(BeyondMemorySuite, RefusesTablesThatTheDiskCannotHold) {
  const TempFolder folder;
  EXPECT_THAT(BeyondMemorySuite(
                  {.work_dir = folder.path(), .table_bytes = int64_t{1} << 58, .server = kServer}),
              StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("--table_size")));
}

}  // namespace
}  // namespace larder
