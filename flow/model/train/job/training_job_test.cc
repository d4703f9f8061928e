// RunTrainingJob as a library's caller uses it. larder-train's own tests cover the rest.

#include "flow/model/train/job/training_job.h"

#include <initializer_list>
#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "flow/graph/testing/model_file.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

class StopAfterOneEpoch final : public JobObserver {
 public:
  absl::Status OnResult(std::string_view lines) override {
    stop_ |= absl::StartsWith(lines, "Epoch 1:");
    return absl::OkStatus();
  }
  bool ShouldStop() override { return stop_; }

 private:
  bool stop_ = false;
};

class TrainingJobTest : public ::testing::Test {
 protected:
  absl::Status Train(const TrainingJob& job) { return RunTrainingJob(job, silent_); }

  TempFolder folder_;
  JobObserver silent_;
  TrainingJob job_ = {
      .model = WriteModel(folder_.path(), R"(
          ranker (int64[N] item) => (float[N] score) <int64[1] last = {1}> {
            rows = Gather(items, item)
            score = ReduceSum<keepdims = 0>(rows, last)
          })",
                          {{"items", Tensor::Of<float>({3, 2}, {0.5, 1, 1, 1.5, 2, 2.5})}}),
      .input = folder_.Write("ratings.csv", "item,stars\n2,1\n0,5\n1,3\n2,2\n"),
      .output = folder_.PathOf("out"),
      .runtime = {.threads = 1},
      .trainer = {.loss = Loss::kMeanSquaredError, .optimizer = ps::Optimizer::Adam(0.1)},
      .reading = {.labels = {"stars"}, .batch_size = 2, .shuffle = ShuffleOptions{.seed = 1}},
      .epochs = 3};
};

TEST_F(TrainingJobTest, AStoppedJobResumesToTheSameModel) {
  TrainingJob unbroken = job_;
  unbroken.output = folder_.PathOf("unbroken");
  LARDER_ASSERT_OK(Train(unbroken));

  StopAfterOneEpoch stopping;
  EXPECT_THAT(RunTrainingJob(job_, stopping), StatusIs(absl::StatusCode::kCancelled));
  EXPECT_FALSE(Exists(job_.output + "/model.onnx"));
  LARDER_ASSERT_OK(Train(job_));
  const std::string trained = ReadFile(job_.output + "/model.onnx").value();
  EXPECT_EQ(trained, ReadFile(unbroken.output + "/model.onnx").value());
  EXPECT_NE(trained, ReadFile(job_.model).value());
}

// Stops after a number of batches, and counts those that it sees.
class StopAfterBatches final : public JobObserver {
 public:
  explicit StopAfterBatches(int limit) : limit_(limit) {}
  void OnProgress(absl::FunctionRef<std::string()> describe) override {
    batches += absl::StartsWith(describe(), "Epoch") ? 1 : 0;
  }
  bool ShouldStop() override { return batches == limit_; }

  int batches = 0;

 private:
  const int limit_;
};

TEST_F(TrainingJobTest, StepsAreFullWhateverTheLengthsAndResumeWithinABatch) {
  job_.model = WriteModel(folder_.path(), R"(
      ranker (int64[N, L] history) => (float[N] score) <int64[2] last = {1, 2}> {
        rows = Gather(items, history)
        score = ReduceMean<keepdims = 0>(rows, last)
      })",
                          {{"items", Tensor::Of<float>({3, 2}, {0.5, 1, 1, 1.5, 2, 2.5})}},
                          {.name = "ragged.onnx"});
  std::string text = "stars,history\n";
  for (int row = 0; row < 100; ++row) {
    absl::StrAppend(&text, row % 5, ",", row % 3);
    for (int more = 0; more < row / 3 % 7; ++more) absl::StrAppend(&text, " ", more % 3);
    text += "\n";
  }
  job_.input = folder_.Write("histories.csv", text);
  job_.reading.batch_size = 8;
  for (const bool shuffles : {true, false}) {
    if (!shuffles) job_.reading.shuffle.reset();
    const auto trained = [&](const std::string& name, std::initializer_list<int> stops) {
      job_.output = folder_.PathOf(absl::StrCat(name, shuffles));
      int batches = 0;
      for (const int stop : stops) {
        StopAfterBatches observer(stop);
        EXPECT_EQ(RunTrainingJob(job_, observer).ok(), stop < 0);
        batches += observer.batches;
      }
      EXPECT_EQ(batches, 3 * 13);
      return ReadFile(job_.output + "/model.onnx.data").value();
    };
    EXPECT_EQ(trained("broken", {2, 9, 7, -1}), trained("unbroken", {-1}));
  }
}

TEST_F(TrainingJobTest, RefusesToResumeWithOtherSettings) {
  LARDER_ASSERT_OK(Train(job_));
  TrainingJob changed = job_;
  changed.reading.shuffle->seed = 2;
  EXPECT_THAT(Train(changed), StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("seed")));
  changed = job_;
  changed.trainer.optimizer.beta2 = 0.9;
  EXPECT_THAT(Train(changed), StatusIs(absl::StatusCode::kFailedPrecondition, HasSubstr("beta2")));
}

TEST_F(TrainingJobTest, RefusesBadSettingsBeforeItWritesAnything) {
  using Change = void (*)(TrainingJob&);
  for (const Change change : std::initializer_list<Change>{
           [](TrainingJob& job) { job.output = ""; }, [](TrainingJob& job) { job.epochs = 0; },
           [](TrainingJob& job) { job.reading.batch_size = 0; },
           [](TrainingJob& job) { job.reading.columns.bind = {"item"}; }}) {
    TrainingJob bad = job_;
    change(bad);
    EXPECT_THAT(Train(bad), StatusIs(absl::StatusCode::kInvalidArgument));
  }
  EXPECT_FALSE(Exists(job_.output));
}

}  // namespace
}  // namespace larder
