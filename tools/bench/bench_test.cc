// Checks that the benchmarks run and are fair. It asserts nothing about speed.

#include <array>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tools/bench/harness/jobs.h"
#include "tools/bench/harness/measure.h"
#include "tools/bench/harness/replacement.h"
#include "tools/bench/harness/time_in_turns.h"
#include "tools/cli/process.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

TEST(Percentile, IsTheNearestRank) {
  EXPECT_EQ(Percentile({3, 1, 4, 2}, 50), 2);
  EXPECT_EQ(Percentile({3, 1, 4, 2}, 99), 4);
  EXPECT_EQ(Percentile({7}, 50), 7);
}

// A contestant that claims to take `seconds` for each batch.
Contestant Taking(double seconds, std::function<absl::StatusOr<Tensors>(const Tensors&)> score) {
  return [seconds, score = std::move(score)](const std::vector<Tensors>& batches, double limit) {
    return ScoreBlock(batches, limit, [&](const Tensors& batch) -> absl::StatusOr<Scored> {
      LARDER_ASSIGN_OR_RETURN(Tensors outputs, score(batch));
      return Scored{std::move(outputs), seconds};
    });
  };
}

TEST(TimeInTurns, GivesBothEachBatchOnceAndAlternatesWhoStarts) {
  std::string turns;
  std::array<std::vector<float>, 2> seen;
  const auto echo = [&](int side) {
    return Taking(0.001, [&, side](const Tensors& inputs) {
      turns += "ab"[side];
      seen[side].push_back(inputs[0].values<float>()[0]);
      return std::vector{inputs[0]};
    });
  };
  float count = 0;
  const auto times = TimeInTurns(
      {echo(0), echo(1)}, [&] { return std::vector{Tensor::Of<float>({}, {count++})}; }, 0);
  EXPECT_THAT(times, IsOkAndHolds(Each(SizeIs(9))));
  EXPECT_EQ(turns,
            "aaaabbbb"
            "aaaabbbb"
            "bbbbaaaa"
            "aaaabbbb");
  EXPECT_EQ(count, 16);
  EXPECT_EQ(seen[0], seen[1]);
}

TEST(TimeInTurns, FailsWhenTheAnswersDiffer) {
  const auto answer = [](float value) {
    return InThisProcess(
        [value](absl::Span<const Tensor>) { return std::vector{Tensor::Of<float>({}, {value})}; });
  };
  EXPECT_THAT(TimeInTurns(
                  {answer(1), answer(1.01)}, [] { return std::vector<Tensor>(); }, 0),
              StatusIs(absl::StatusCode::kInternal, HasSubstr("the answers differ")));
}

TEST(HoldContest, GoesOnWithoutThoseWhoFailOrAreHopeless) {
  const auto answer = [](const Tensors&) { return Tensors(); };
  int calls = 0;
  const auto fail_later = [&](const Tensors&) -> absl::StatusOr<Tensors> {
    if (++calls > 10) return absl::AbortedError("");
    return Tensors();
  };
  const auto no_inputs = [] { return Tensors(); };
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Outcome> outcomes,
                              HoldContest({Taking(0.001, answer), Taking(0.001, fail_later),
                                           Taking(0.02, answer), Taking(2, answer)},
                                          no_inputs, 0));
  EXPECT_THAT(outcomes[0].seconds, SizeIs(9));
  EXPECT_THAT(outcomes[1].failure, StatusIs(absl::StatusCode::kAborted));
  EXPECT_THAT(outcomes[1].seconds, IsEmpty());
  EXPECT_EQ(calls, 11);
  EXPECT_THAT(outcomes[2].seconds, SizeIs(3));
  EXPECT_THAT(outcomes[3].seconds, SizeIs(1));
  EXPECT_THAT(HoldContest({Taking(0.001, fail_later), Taking(0.001, answer)}, no_inputs, 0),
              StatusIs(absl::StatusCode::kAborted));
}

// The string with which textbooks show these policies: 12 and 9 faults with three frames.
TEST(Replacement, MatchesTheTextbook) {
  const std::vector<int64_t> ids = {7, 0, 1, 2, 0, 3, 0, 4, 2, 3, 0, 3, 2, 1, 2, 0, 1, 7, 0, 1};
  EXPECT_DOUBLE_EQ(LruHitRate(ids, 0, 3), 8.0 / 20);
  EXPECT_DOUBLE_EQ(BeladyHitRate(ids, 0, 3), 11.0 / 20);
  EXPECT_DOUBLE_EQ(BeladyHitRate(ids, 4, 3), 11.0 / 16);
}

TEST(Stretch, IsTheDifferenceBetweenRecordedPoints) {
  RunStats stats;
  // The nth batch takes n seconds and fetches two rows.
  for (int64_t n = 1; n <= 400; ++n) {
    AddProgress(
        n, n, static_cast<double>(n) * static_cast<double>(n + 1) / 2,
        [&] { return std::vector{TableReport{.store_reads = 2 * n}}; }, stats);
  }
  const Stretch second = Stretch::Of(stats, 0.25, 0.5).value();
  EXPECT_EQ(second.first_batch, 100);
  EXPECT_EQ(second.batches, 100);
  EXPECT_EQ(second.fetches, 200);
  EXPECT_DOUBLE_EQ(second.seconds_per_batch(), 150.5);
  EXPECT_THAT(Stretch::Of(stats, 0.5, 0.51), StatusIs(absl::StatusCode::kFailedPrecondition));
}

TEST(LarderBench, TimesAKeptModelAsAnExportedOne) {
  const TempFolder folder;
  const auto bench = [&](const std::string& cases, const std::string& flag) {
    return RunProcess({PathBesideThisBinary("../larder-bench").value(), "misses", "--rows=100",
                       "--batch_sizes=8", "--seconds=0", "--cases=" + cases, flag})
        .value();
  };
  ASSERT_EQ(bench("dlrm_bags", "--keep_dir=" + folder.path()).exit_status, 0);
  folder.Write("mine/batch_sizes", "1,5\n");
  std::filesystem::rename(folder.PathOf("bags_26x100x64.onnx"), folder.PathOf("mine/model.onnx"));
  std::filesystem::rename(folder.PathOf("bags_26x100x64_requests_50x8"),
                          folder.PathOf("mine/inputs"));
  const ProcessResult result = bench("mine", "--models=" + folder.path());
  EXPECT_THAT(result.out,
              AllOf(ContainsRegex(R"(\| mine +\| 5 +\| [0-9.]+% )"), Not(HasSubstr("| dlrm"))))
      << result.err;
  EXPECT_THAT(bench("other", "--models=" + folder.path()).err, HasSubstr("--cases names none"));
}

TEST(LarderBench, ReplaysRatingsInTimeOrderAndPlots) {
  const TempFolder folder;
  const std::string ratings =
      folder.Write("ratings.csv", "movieId,timestamp\n5,1\n9,3\n5,2\n9,4\n");
  const ProcessResult result =
      RunProcess({PathBesideThisBinary("../larder-bench").value(), "hit_rate", "cache_size",
                  "--rows=100", "--batch_sizes=3", "--seconds=0", "--ratings=" + ratings,
                  "--plot=" + folder.PathOf("plot.svg")})
          .value();
  EXPECT_THAT(result.out, ContainsRegex(R"(MovieLens +\| 10% of the rows +\| 1 +\| 50.0% )"))
      << result.err;
  EXPECT_THAT(ReadFile(folder.PathOf("plot.svg")), IsOkAndHolds(HasSubstr("<polyline")));
}

TEST(LarderBench, RunsEverySuiteAndCleansUp) {
  const TempFolder folder;
  const ProcessResult result =
      RunProcess({PathBesideThisBinary("../larder-bench").value(), "--rows=1000", "--batch_sizes=3",
                  "--seconds=0", "--threads=2", "--batches=8", "--work_dir=" + folder.path()})
          .value();
  EXPECT_EQ(result.exit_status, 0) << result.err;
  EXPECT_THAT(
      result.out,
      AllOf(ContainsRegex(R"(\| dlrm_bags +\| 3 +\| [0-9.]+ +(\| [0-9.]+ +\| [0-9.]+x +){2})"),
            ContainsRegex(R"(\| 100 +\| cached )"),
            ContainsRegex(R"(\| narrow +\| 3 [0-9 |]+\| 0 in [1-9])"),
            ContainsRegex(R"(\| rocksdb +\| 3 +\| [0-9.]+% )"),
            ContainsRegex(R"(key kept +\| 2 [0-9.x |]*\| 0 in 600000 hits)")));
  EXPECT_THAT(folder.List(), IsEmpty());
}

}  // namespace
}  // namespace larder
