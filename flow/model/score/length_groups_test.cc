#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/model/score/scoring_job.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

// Row i of `items` is i, so the score is the sum of the history.
constexpr std::string_view kSumOfHistory = R"(
    sum (int64[N, T] history) => (float[N] score) <int64[2] axes = {1, 2}> {
      rows = Gather(items, history)
      score = ReduceSum<keepdims = 0>(rows, axes)
    })";

class LengthGroupsTest : public ::testing::Test {
 protected:
  struct BatchCounter final : JobObserver {
    void OnProgress(absl::FunctionRef<std::string()> /*describe*/) override { ++batches; }

    int batches = 0;
  };

  // Returns the output file, and counts the batches in `observer_`.
  absl::StatusOr<std::string> Score(std::string_view graph, std::string_view input,
                                    std::string_view output = "scores.csv") {
    job_.model =
        WriteModel(folder_.path(), graph, {{"items", Tensor::Of<float>({4, 1}, {0, 1, 2, 3})}});
    job_.input = folder_.Write("requests.csv", input);
    job_.output = folder_.PathOf(std::string(output));
    observer_.batches = 0;
    LARDER_RETURN_IF_ERROR(RunScoringJob(job_, observer_));
    return ReadFile(job_.output);
  }

  TempFolder folder_;
  ScoringJob job_ = {.runtime = {.threads = 1}};
  BatchCounter observer_;
};

TEST_F(LengthGroupsTest, KeepsTheOrderAndTheKeptCellsOverSeveralWindows) {
  std::minstd_rand random(1);
  std::string input = "key,history\n";
  std::string expected = "key,score\n";
  for (int row = 0; row < 20000; ++row) {
    std::vector<int> history(1 + random() % 5);
    int sum = 0;
    for (int& id : history) sum += id = static_cast<int>(random() % 4);
    absl::StrAppend(&input, "r", row, ",", absl::StrJoin(history, " "), "\n");
    absl::StrAppend(&expected, "r", row, ",", sum, "\n");
  }
  job_.reading.keep = {"key"};
  LARDER_ASSERT_OK_AND_ASSIGN(const std::string scores, Score(kSumOfHistory, input));
  EXPECT_TRUE(scores == expected) << scores.substr(0, 100);
  // Two batches of each length in the first window, and one in the second.
  EXPECT_EQ(observer_.batches, 15);
}

TEST_F(LengthGroupsTest, NeverCutsARunNorExceedsTheBatchSize) {
  job_.reading.batch_size = 3;
  EXPECT_THAT(Score(kSumOfHistory, "history\n1 1\n1 1\n3\n2 2\n2 2\n1\n0 3\n0 3\n"),
              IsOkAndHolds("score\n2\n2\n3\n4\n4\n1\n3\n3\n"));
  EXPECT_EQ(observer_.batches, 4);
}

TEST_F(LengthGroupsTest, FillsAFixedBatchAndWritesOutputsOfEachLength) {
  constexpr std::string_view kEachStep = R"(
      steps (int64[3, T] history) => (float[3, T] steps) <int64[1] last = {2}> {
        rows = Gather(items, history)
        steps = Squeeze(rows, last)
      })";
  job_.reading.batch_size = 3;
  EXPECT_THAT(
      Score(kEachStep, "history\n1 2\n3\n2 3\n1\n", "scores.jsonl"),
      IsOkAndHolds("{\"steps\":[1,2]}\n{\"steps\":[3]}\n{\"steps\":[2,3]}\n{\"steps\":[1]}\n"));
  EXPECT_EQ(observer_.batches, 2);
}

TEST_F(LengthGroupsTest, NamesTheLineAndTheRowOfABadId) {
  EXPECT_THAT(
      Score(kSumOfHistory, "history\n1 1\n3\n2\n2 2\n1\n0 7\n1\n"),
      StatusIs(absl::StatusCode::kOutOfRange,
               testing::AllOf(testing::HasSubstr("line 7"), testing::EndsWith("in input row 5"))));
}

TEST_F(LengthGroupsTest, LeavesRowsThatDependOnEachOtherInTheirBatches) {
  constexpr std::string_view kShareOfBatch = R"(
      share (float[N, T] history) => (float[N] score) <int64[1] last = {1}> {
        sums = ReduceSum<keepdims = 0>(history, last)
        total = ReduceSum(sums)
        score = Div(sums, total)
      })";
  job_.reading.batch_size = 10;
  EXPECT_THAT(Score(kShareOfBatch, "history\n1\n1 2\n3\n"), IsOkAndHolds("score\n1\n1\n1\n"));
}

}  // namespace
}  // namespace larder
