// Checks that the benchmarks run and are fair. It asserts nothing about speed.

#include <array>
#include <string>
#include <vector>

#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "tools/bench/duel.h"
#include "tools/bench/measure.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

TEST(Percentile, IsTheNearestRank) {
  EXPECT_EQ(Percentile({3, 1, 4, 2}, 50), 2);
  EXPECT_EQ(Percentile({3, 1, 4, 2}, 99), 4);
  EXPECT_EQ(Percentile({7}, 50), 7);
}

TEST(Duel, GivesBothEachBatchOnceAndAlternatesWhoStarts) {
  std::string turns;
  std::array<std::vector<float>, 2> seen;
  const auto echo = [&](int side) {
    return [&, side](absl::Span<const Tensor> inputs) {
      turns += "ab"[side];
      seen[side].push_back(inputs[0].values<float>()[0]);
      return std::vector{inputs[0]};
    };
  };
  float count = 0;
  const auto times =
      Duel({echo(0), echo(1)}, [&] { return std::vector{Tensor::Of<float>({}, {count++})}; }, 0);
  EXPECT_THAT(times, IsOkAndHolds(Each(SizeIs(8))));
  EXPECT_EQ(turns, "aaaaabbbbbaaaaabbbbbbbbbbaaaaa");
  EXPECT_EQ(count, 15);
  EXPECT_EQ(seen[0], seen[1]);
}

TEST(Duel, FailsWhenTheAnswersDiffer) {
  const auto answer = [](float value) {
    return
        [value](absl::Span<const Tensor>) { return std::vector{Tensor::Of<float>({}, {value})}; };
  };
  EXPECT_THAT(Duel(
                  {answer(1), answer(1.01)}, [] { return std::vector<Tensor>(); }, 0),
              StatusIs(absl::StatusCode::kInternal, HasSubstr("the answers differ")));
}

TEST(LarderBench, RunsEverySuiteAndCleansUp) {
  const TempFolder folder;
  const ProcessResult result =
      RunProcess({PathBesideThisBinary("../larder-bench").value(), "--rows=1000", "--batch_sizes=3",
                  "--seconds=0", "--threads=2", "--work_dir=" + folder.path()})
          .value();
  EXPECT_EQ(result.exit_status, 0) << result.err;
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex(R"(\| dlrm_bags +\| 3 +(\| [0-9.]+ +){4}\| [0-9.]+x)"),
                    ContainsRegex(R"(\| 100 +\| cached )"),
                    ContainsRegex(R"(key kept +\| 2 [0-9.x |]*\| 0 in 600000 hits)")));
  EXPECT_THAT(folder.List(), IsEmpty());
}

}  // namespace
}  // namespace larder
