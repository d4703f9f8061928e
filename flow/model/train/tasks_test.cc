// Tasks, steps in parts, and models in training mode. //tools/train:objectives_test compares the
// numbers with PyTorch's.

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/model/train/trainer.h"
#include "flow/model/train/trainer_fixture.h"
#include "flow/row_form.h"

namespace larder {
namespace {

using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;

class TasksTest : public TrainerFixture {
 protected:
  // `rest` computes the `outputs` from `hidden`, which is float[N, 3].
  std::string Write(const std::string& outputs, const std::string& rest,
                    const std::string& name = "model.onnx") const {
    return WriteModel(folder_.path(),
                      absl::StrCat("m (int64[N, L] items) => (", outputs, R"()
                          <int64[1] axes = {1}, float ratio = {0.5}, bool is_training = {1}> {
                            rows = Gather(catalog, items)
                            taste = ReduceMean<keepdims = 0>(rows, axes)
                            hidden = MatMul(taste, layer)
                          )",
                                   rest, "}"),
                      {{"catalog", RandomFloats({500, 4}, 1)}, {"layer", RandomFloats({4, 3}, 2)}},
                      {.name = name});
  }

  std::string WriteTwoOutputs() const {
    return Write("float[N, 3] wide, float[N] total",
                 "wide = Tanh(hidden) total = ReduceSum<keepdims = 0>(hidden, axes)");
  }

  // Each task's output and column, or the error.
  std::string Paired(std::vector<Task> tasks) {
    const auto trainer = Create(WriteTwoOutputs(), {.tasks = std::move(tasks)});
    if (!trainer.ok()) return std::string(trainer.status().message());
    std::string text;
    for (const TaskReport& task : (*trainer)->tasks())
      absl::StrAppend(&text, task.output, task.column ? absl::StrCat(*task.column) : "", " ");
    return text;
  }

  const std::vector<Tensor> two_rows_ = {Tensor::Of<int64_t>({2, 1}, {3, 4})};
};

TEST_F(TasksTest, PairsTasksWithOutputsByPositionOrByName) {
  constexpr Loss kSoftmax = Loss::kSoftmax;
  EXPECT_EQ(Paired({{"a"}, {"b"}, {"c"}, {"d"}}), "wide0 wide1 wide2 total ");
  EXPECT_EQ(Paired({{"a", kSoftmax}, {"b"}}), "wide total ");
  EXPECT_EQ(Paired({{"total"}, {"wide", kSoftmax}}), "total wide ");
  EXPECT_EQ(Paired({{"total"}}), "total ");
  EXPECT_EQ(Paired({{.name = "wide", .output = "total"}}), "total ");
}

TEST_F(TasksTest, RefusesTasksThatDoNotFit) {
  EXPECT_THAT(Paired({{"a"}}), HasSubstr("1 task does not fit the outputs 'wide'"));
  EXPECT_THAT(Paired({{"a"}, {"b"}, {"c"}}), HasSubstr("3 tasks do not fit"));
  EXPECT_THAT(Paired({{"a"}, {"b"}, {"c"}, {"d"}, {"e"}}), HasSubstr("5 tasks do not fit"));
  EXPECT_THAT(Paired({{"total"}, {"b"}, {"c"}, {"d"}}), HasSubstr("would train output 'wide'"));
  EXPECT_THAT(Paired({{.output = "other"}}), HasSubstr("no output 'other'"));
  EXPECT_THAT(Paired({{"total", Loss::kSoftmax}}), HasSubstr("several candidates"));
  EXPECT_THAT(Paired({{"wide", Loss::kModel}}), HasSubstr("must be one number"));
  EXPECT_THAT(Paired({{.name = "total", .weight = 0}}), HasSubstr("nothing would be learned"));
}

TEST_F(TasksTest, BlamesTheRowOfABadLabelOrWeight) {
  const auto trainer = Started(WriteTwoOutputs(), {.tasks = {{"wide", Loss::kSoftmax}}});
  const auto expect_blame = [&](float label, float weight, const char* cause) {
    const absl::Status status = trainer
                                    ->Step({.inputs = two_rows_,
                                            .labels = Tensor::Of<float>({2}, {0, label}),
                                            .sample_weights = Tensor::Of<float>({2}, {1, weight})})
                                    .status();
    EXPECT_THAT(status.message(), HasSubstr(cause));
    EXPECT_EQ(BlamedRow(status), 1);
  };
  expect_blame(3, 1, "past the last candidate");
  expect_blame(0.5, 1, "not a candidate's position");
  expect_blame(2, -1, "sample weight -1");
  EXPECT_EQ(trainer->steps(), 0);
}

TEST_F(TasksTest, JoinedSigmoidsLearnFromTheirLogits) {
  const std::string path = Write("float[N, 6] scores", R"(
      large = Constant<value = float {500}>()
      logits = Mul(hidden, large)
      saturated = Sigmoid(logits)
      others = Sigmoid(hidden)
      scores = Concat<axis = 1>(others, saturated))");
  const auto trainer = Started(path, {.tasks = std::vector<Task>(6)});
  const Tensor zeros = Tensor::Of<float>({2, 6}, std::vector<float>(12));
  // From the probability, the loss would stop at 100.
  EXPECT_GT(trainer->Evaluate({two_rows_, zeros})->losses.values<float>()[4], 101);
}

TEST_F(TasksTest, AStepInPartsIsTheStepOnAllRows) {
  const std::string path = WriteTwoOutputs();
  const TrainerOptions options = {.tasks = {{"total", Loss::kMeanSquaredError}},
                                  .optimizer = ps::Optimizer::Sgd(0.1),
                                  .clip_norm = 1};
  const std::vector<Tensor> all = {Tensor::Of<int64_t>({3, 2}, {3, 3, 4, 4, 3, 7})};
  const auto whole = Started(path, options);
  const double loss = whole->Step({all, Tensor::Of<float>({3}, {1, 2, 3})}).value();
  const auto parted = Started(path, options);
  const std::vector<Tensor> last = {all[0].Rows(2, 3)};
  EXPECT_NEAR(parted
                  ->StepInParts({{two_rows_, Tensor::Of<float>({2}, {1, 2})},
                                 {last, Tensor::Of<float>({1}, {3})}})
                  .value(),
              loss, 1e-5 * loss);
  for (const Initializers wanted = Exported(*whole);
       const auto& [name, weight] : Exported(*parted)) {
    if (name != "catalog" && name != "layer") continue;
    EXPECT_THAT(weight.values<float>(),
                Pointwise(FloatNear(1e-6F), wanted.at(name).values<float>()));
  }
}

TEST_F(TasksTest, ALossOfTheWholeBatchNeedsNoLabelsAndTakesNoParts) {
  const auto trainer = Started(Write("float loss", "loss = ReduceMean<keepdims = 0>(hidden)"),
                               {.loss = Loss::kModel});
  const Examples examples = {two_rows_};
  const double loss = trainer->Step(examples).value();
  EXPECT_LT(trainer->Step(examples).value(), loss);
  EXPECT_THAT(trainer->StepInParts({examples, examples}).status().message(), HasSubstr("pad"));
  EXPECT_THAT(trainer->Step({.inputs = two_rows_, .sample_weights = Tensor::Of<float>({2}, {1, 2})})
                  .status()
                  .message(),
              HasSubstr("cannot be weighted"));
}

TEST_F(TasksTest, DropoutIsTheSameBehindACacheAndAfterARestart) {
  const std::string path = Write("float[N] total", R"(
      kept = Dropout(hidden, ratio, is_training)
      total = ReduceSum<keepdims = 0>(kept, axes))");
  TrainerOptions options = LeastSquares(ps::Optimizer::Adam(0.01));
  options.table_optimizer = ps::Optimizer::RowWiseAdagrad(0.1);
  const auto train = [](Trainer& trainer, int64_t end) {
    for (int64_t step = trainer.steps(); step < end; ++step)
      LARDER_ASSERT_OK(trainer.Step({{RandomIds({32, 2}, 500, step)}, RandomFloats({32}, step)}));
  };
  const auto unbroken = Started(path, options);
  train(*unbroken, 10);
  const auto wanted = BitsOf(Exported(*unbroken));
  for (const int64_t end : {4, 10}) {
    const auto trainer = Create(path, options, {.device_cache = *CacheSize::Parse("20%")}).value();
    LARDER_ASSERT_OK(trainer->Start(folder_.PathOf("broken")));
    train(*trainer, end);
    LARDER_ASSERT_OK(trainer->Checkpoint(""));
    EXPECT_EQ(BitsOf(Exported(*trainer)) == wanted, end == 10);
  }
  options.seed = 1;
  const auto other = Started(path, options);
  train(*other, 10);
  EXPECT_NE(BitsOf(Exported(*other)), wanted);
}

TEST_F(TasksTest, AScoringModelTakesRenamedAndTransposedWeights) {
  const Tensor layer = RandomFloats({4, 3}, 2);
  const auto write = [&](const Tensor& turned) {
    return WriteModel(folder_.path(), R"(
        m (float[N, 4] taste) => (float[N, 3] hidden) { hidden = Gemm<transB = 1>(taste, catalog) })",
                      {{"catalog", turned}}, {.name = "scoring.onnx"});
  };
  TrainerOptions options = {.tasks = {{"total", Loss::kMeanSquaredError}}};
  const std::string path = WriteTwoOutputs();
  const auto trained = [&] {
    const auto trainer = Started(path, options);
    EXPECT_TRUE(trainer->Step({two_rows_, Tensor::Of<float>({2}, {1, 2})}).ok());
    return Exported(*trainer);
  };
  const Tensor wanted = MoveAxis(trained().at("layer"), 1, 0).value();
  options.scoring_model = write(MoveAxis(layer, 1, 0).value());
  EXPECT_EQ(trained().at("catalog").bytes(), wanted.bytes());
  write(RandomFloats({3, 4}, 9));
  EXPECT_THAT(Create(path, options).status().message(), HasSubstr("'catalog' has values that no"));
}

}  // namespace
}  // namespace larder
