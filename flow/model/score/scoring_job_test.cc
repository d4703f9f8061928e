#include "flow/model/score/scoring_job.h"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "device/tensor.h"
#include "flow/graph/testing/model_file.h"
#include "flow/model/report/stats.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

// Records what a job reports, and asks it to stop after `stop_after_batches`, if that is set.
struct RecordingObserver final : JobObserver {
  void OnModelLoaded(const LoadReport& report) override { loads.push_back(report.compile_cache); }
  void OnProgress(absl::FunctionRef<std::string()> describe) override {
    progress.push_back(describe());
  }
  bool ShouldStop() override { return stop_after_batches == progress.size(); }

  std::optional<size_t> stop_after_batches;
  std::vector<CacheOutcome> loads;
  std::vector<std::string> progress;
};

// The job scores three rows in two batches. A row's score is its item's weight times its price.
class ScoringJobTest : public ::testing::Test {
 protected:
  ScoringJobTest() {
    job_.model = WriteModel(inputs_.path(), R"(
        ranker (int64[N] item, float[N] price) => (float[N] score) <int64[1] last = {1}> {
          rows = Gather(items, item)
          weight = ReduceSum<keepdims = 0>(rows, last)
          score = Mul(weight, price)
        })",
                            {{"items", Tensor::Of<float>({3, 2}, {0.5, 1, 1, 1.5, 2, 2.5})}});
    job_.input = inputs_.Write("requests.csv", "item,price\n2,1\n0,0.5\n1,3\n");
    job_.output = outputs_.PathOf("scores.csv");
    job_.reading.batch_size = 2;
    job_.runtime.threads = 1;
  }

  TempFolder inputs_;
  TempFolder outputs_;
  ScoringJob job_;
  RecordingObserver observer_;
};

TEST_F(ScoringJobTest, WritesEachRowsScore) {
  JobObserver silent;
  LARDER_ASSERT_OK(RunScoringJob(job_, silent));
  EXPECT_THAT(ReadFile(job_.output), IsOkAndHolds("score\n4.5\n0.75\n7.5\n"));
}

TEST_F(ScoringJobTest, ReportsTheLoadAndEachBatch) {
  LARDER_ASSERT_OK(RunScoringJob(job_, observer_));
  EXPECT_THAT(observer_.loads, ElementsAre(CacheOutcome::kOff));
  EXPECT_THAT(observer_.progress, ElementsAre(StartsWith("2 rows"), StartsWith("3 rows")));
}

TEST_F(ScoringJobTest, RecordsProgressAtFewEvenlySpacedBatches) {
  std::string requests = "item,price\n";
  for (int row = 0; row < 2 * 160; ++row) requests += "1,1\n";
  job_.input = inputs_.Write("long.csv", requests);
  job_.stats = outputs_.PathOf("stats.json");
  LARDER_ASSERT_OK(RunScoringJob(job_, observer_));
  const RunStats stats = ReadStats(job_.stats).value();
  ASSERT_EQ(stats.progress_size(), 6);
  double earlier_ms = 0;
  for (int i = 0; i < stats.progress_size(); ++i) {
    const RunStats::Progress& point = stats.progress(i);
    EXPECT_EQ(point.batches(), 25 * (i + 1));
    EXPECT_EQ(point.rows(), 2 * point.batches());
    EXPECT_EQ(point.lookups(), point.rows());
    EXPECT_GE(point.run_ms(), std::exchange(earlier_ms, point.run_ms()));
  }
  EXPECT_LE(earlier_ms, stats.run_ms());
}

TEST_F(ScoringJobTest, RefusesAnEmptyBatchSize) {
  job_.reading.batch_size = 0;
  EXPECT_THAT(RunScoringJob(job_, observer_), StatusIs(absl::StatusCode::kInvalidArgument));
}

TEST_F(ScoringJobTest, LeavesNoOutputWhenAskedToStop) {
  observer_.stop_after_batches = 1;
  EXPECT_THAT(RunScoringJob(job_, observer_), StatusIs(absl::StatusCode::kCancelled));
  EXPECT_THAT(observer_.progress, ElementsAre(StartsWith("2 rows")));
  EXPECT_THAT(outputs_.List(), IsEmpty());
}

}  // namespace
}  // namespace larder
