#include "flow/model/score/arrow_scorer.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "base/status.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"
#include "flow/io/batches/testing/arrow_samples.h"
#include "flow/model/service/service.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::string_view kLookup = R"(
    lookup (int64[N] item) => (float[N, 1] score) { score = Gather(items, item) })";
constexpr std::string_view kCentred = R"(
    centred (float[N, T] x) => (float[N] score) <int64[1] last = {1}> {
      sums = ReduceSum<keepdims = 0>(x, last)
      mean = ReduceMean(sums)
      score = Sub(sums, mean)
    })";

class ArrowScorerTest : public ::testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<ArrowScorer>> Open(std::string_view graph, ArrowTable table,
                                                    const SourceOptions& options = {}) {
    const std::string path =
        WriteModel(folder_.path(), graph, {{"items", Tensor::Of<float>({3, 1}, {10, 11, 12})}});
    return ArrowScorer::Open(std::move(table), LoadModelOrPipeline(path, {.threads = 1}).value(),
                             options);
  }

  // Returns the values of the last column.
  absl::StatusOr<std::vector<float>> Score(std::string_view graph, TypedArray rows,
                                           const SourceOptions& options = {}) {
    LARDER_ASSIGN_OR_RETURN(const auto scorer, Open(graph, TableOf(std::move(rows)), options));
    LARDER_ASSIGN_OR_RETURN(const std::vector<ArrowData> batches, scorer->ScoreAll(silent_));
    std::vector<float> scores;
    for (const ArrowData& batch : batches) {
      const auto* const values = static_cast<const float*>(batch.children.back().buffers[1]);
      scores.insert(scores.end(), values, values + batch.length);
    }
    return scores;
  }

  TempFolder folder_;
  JobObserver silent_;
};

TEST_F(ArrowScorerTest, ScoresAllRowsInOrder) {
  EXPECT_THAT(Score(kLookup, Columns({{"item", Values<int32_t>({2, 0, 1})}}), {.batch_size = 2}),
              IsOkAndHolds(ElementsAre(12, 10, 11)));
}

TEST_F(ArrowScorerTest, PadsForAFixedBatchSizeAndRunsNoEmptyTable) {
  constexpr std::string_view kFixed = R"(
      lookup (int64[2] item) => (float[2, 1] score) { score = Gather(items, item) })";
  EXPECT_THAT(Score(kFixed, Columns({{"item", Values<int64_t>({2, 0, 1})}}), {.batch_size = 2}),
              IsOkAndHolds(ElementsAre(12, 10, 11)));
  EXPECT_THAT(Score(kFixed, Columns({{"item", ArrayOfNulls(0)}})), IsOkAndHolds(IsEmpty()));
}

TEST_F(ArrowScorerTest, SplitsDependentRowsOnlyWhenAsked) {
  const TypedArray items = Values<float>({1, 3, 8, 0});
  const TypedArray rows = Columns({{"x", ArrayOfLists(items, {0, 1, 2, 3})}});
  EXPECT_THAT(Score(kCentred, rows), IsOkAndHolds(ElementsAre(-3, -1, 4)));
  EXPECT_THAT(Score(kCentred, rows, {.batch_size = 2, .is_part = true}),
              IsOkAndHolds(ElementsAre(-1, 1, 0)));
  EXPECT_THAT(Score(kCentred, rows, {.is_part = true}),
              StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("is scored in parts")));
  EXPECT_THAT(Score(kCentred, Columns({{"x", ArrayOfLists(items, {0, 1, 2, 4})}})),
              StatusIs(absl::StatusCode::kFailedPrecondition,
                       HasSubstr("row 2: a sequence of another length")));
}

TEST_F(ArrowScorerTest, GroupsListsByLengthAndJoinsTheKeptColumnsAgain) {
  constexpr std::string_view kSums = R"(
      sums (float[N, T] x) => (float[N] score) <int64[1] last = {1}> {
        score = ReduceSum<keepdims = 0>(x, last)
      })";
  const TypedArray rows =
      Columns({{"x", ArrayOfLists(Values<float>({1, 2, 3, 4, 5, 6, 7}), {0, 1, 3, 4, 6, 7})},
               {"key", Values<int64_t>({50, 51, 52, 53, 54})}});
  EXPECT_THAT(Score(kSums, rows), IsOkAndHolds(ElementsAre(1, 5, 4, 11, 7)));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto scorer, Open(kSums, TableOf(rows), {.keep = {"key"}}));
  const ArrowData scores = scorer->Next(silent_).value().value();
  ASSERT_EQ(scores.length, 5);
  const ArrowData& keys = scores.children.front();
  EXPECT_THAT(absl::Span(static_cast<const int64_t*>(keys.buffers[1]) + keys.offset, keys.length),
              ElementsAre(50, 51, 52, 53, 54));
  EXPECT_THAT(scorer->Next(silent_), IsOkAndHolds(testing::Eq(std::nullopt)));
}

TEST_F(ArrowScorerTest, StreamsOnTheCallersThreadAndKeepsFailing) {
  const TypedArray rows = Columns({{"item", Values<int64_t>({0, 1, 3, 0, 0, 0, 0})}});
  ArrowTable table = TableOf(rows, {1, 1, 1, 1, 1, 1});
  size_t reads = 0;
  table.stream.next = [&reads, next = std::move(table.stream.next),
                       caller = std::this_thread::get_id()]() mutable {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    ++reads;
    return next();
  };
  LARDER_ASSERT_OK_AND_ASSIGN(const auto scorer,
                              Open(kLookup, std::move(table), {.batch_size = 1}));
  EXPECT_EQ(reads, 0);
  for (const size_t expected_reads : {3, 4}) {
    EXPECT_EQ(scorer->Next(silent_).value().value().length, 1);
    EXPECT_EQ(reads, expected_reads);
  }
  for (int call = 0; call < 2; ++call) {
    EXPECT_THAT(scorer->Next(silent_).status(),
                StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("in input row 2")));
  }
}

TEST_F(ArrowScorerTest, StopsWhenTheObserverAsks) {
  struct Stopper final : JobObserver {
    bool ShouldStop() override { return true; }
  } stopper;
  LARDER_ASSERT_OK_AND_ASSIGN(const auto scorer,
                              Open(kLookup, TableOf(Columns({{"item", Values<int64_t>({0})}}))));
  EXPECT_THAT(scorer->ScoreAll(stopper).status(), StatusIs(absl::StatusCode::kCancelled));
}

}  // namespace
}  // namespace larder
