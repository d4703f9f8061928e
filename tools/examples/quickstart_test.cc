#include <string>

#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::IsEmpty;

TEST(Quickstart, ScoresReportsAndCleansUp) {
  const TempFolder folder;
  const ProcessResult result =
      RunProcess({"env", "TMPDIR=" + folder.path(), "LARDER_CACHE_DIR=off",
                  PathBesideThisBinary("quickstart").value(), "--rows=500", "--requests=5000"})
          .value();
  EXPECT_EQ(result.exit_status, 0) << result.err;
  EXPECT_THAT(result.out, AllOf(ContainsRegex("larder-run .*--device_cache=10%"),
                                ContainsRegex("click_probability\n(0\\.[0-9]+\n){5}"),
                                ContainsRegex("[1-9][0-9]* rows per second"),
                                ContainsRegex("Hit rate: +[1-9][0-9.]+% of 130000 lookups"),
                                ContainsRegex("Peak memory: +[1-9][0-9.]* MiB")));
  EXPECT_THAT(folder.List(), IsEmpty());
}

}  // namespace
}  // namespace larder
