#include <cstdint>
#include <memory>
#include <string_view>
#include <thread>
#include <vector>

#include "base/memory/memory_budget.h"
#include "base/testing/status_matchers.h"
#include "flow/model/testing/model_fixture.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

class WorkMemoryTest : public ModelFixture {
 protected:
  std::shared_ptr<const Model> Load(std::string_view text, const Initializers& weights = {}) {
    return LoadAfresh(Write(text, weights), {}, {.work_memory = memory_});
  }

  // A batch of kManyRows needs about four times this.
  const std::shared_ptr<MemoryBudget> memory_ = std::make_shared<MemoryBudget>(128 << 10);
  static constexpr int64_t kManyRows = 3000;
};

TEST_F(WorkMemoryTest, RunsALargeBatchInPartsAndNamesTheRowOfABadId) {
  const Initializers weights = Ranker::Weights(1);
  const auto model = Load(Ranker::kText, weights);
  const std::vector<Tensor> inputs = Ranker::Inputs(kManyRows, 2);
  EXPECT_THAT(FloatsOf(model->Run(inputs).value()[0]),
              testing::Pointwise(testing::FloatNear(1e-4), Ranker::Score(weights, inputs[0])));

  inputs[0].values<int64_t>()[3 * 2900] = Ranker::kRows;
  const absl::Status refusal = model->Run(inputs, {.first_row = 10'000}).status();
  EXPECT_THAT(refusal, StatusIs(absl::StatusCode::kOutOfRange, HasSubstr("row 12900")));
  EXPECT_EQ(BlamedRow(refusal), 2900);
}

TEST_F(WorkMemoryTest, PartsDoNotDependOnTheCacheOrOnOtherCallers) {
  const std::string path = Write(Ranker::kText, Ranker::Weights(1));
  const std::vector<Tensor> inputs = Ranker::Inputs(kManyRows, 2);
  const std::string alone = BitsOfRun(*LoadAfresh(path, {}, {.work_memory = memory_}), inputs);
  const auto cached =
      LoadAfresh(path, {}, {.device_cache = CacheSize::Percent(10), .work_memory = memory_});
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i)
    callers.emplace_back([&] { EXPECT_EQ(BitsOfRun(*cached, inputs), alone); });
  callers.clear();
  memory_->ReleaseIdle();
  EXPECT_EQ(memory_->used(), 0);
}

TEST_F(WorkMemoryTest, RefusesABatchWhoseRowsBelongTogether) {
  const auto model = Load(R"(
      g (float[N, 1] x) => (y) {
        across = Transpose(x)
        pairs = Sub(x, across)
        weights = Softmax(pairs)
        y = MatMul(weights, x)
      })");
  EXPECT_THAT(model->Run({RandomFloats({1000, 1}, 1)}),
              StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("can never fit")));
  LARDER_EXPECT_OK(model->Run({RandomFloats({10, 1}, 1)}));
}

TEST_F(WorkMemoryTest, AWarmRunWaitsWhileTheBudgetIsOverdrawnAndCanBeStopped) {
  const auto model = Load(Ranker::kText, Ranker::Weights(1));
  LARDER_ASSERT_OK(model->Run(Ranker::Inputs(1, 1)));
  MemoryClaim everything(*memory_);
  everything.ForceResize(memory_->capacity());
  const auto is_waiting = [&] { return memory_->waiting() > 0; };
  EXPECT_EQ(model->Run(Ranker::Inputs(1, 1), {.should_stop = is_waiting}).status().code(),
            absl::StatusCode::kCancelled);
}

TEST_F(WorkMemoryTest, RefusesHugeDeclaredInputsAtLoad) {
  const std::string path = Write("g (float[4000000000] x) => (y) { y = Relu(x) }");
  EXPECT_THAT(NewRuntime({.work_memory = memory_})->Load(path),
              StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("tensors that the model")));
}

TEST_F(WorkMemoryTest, RefusesAHugeConstantAtLoad) {
  const std::string path = Write(R"(
      g (float[N] x) => (y) <int64 zero = {0}, int64 many = {100000000000}, int64 one = {1}> {
        all = Range(zero, many, one)
        floats = Cast<to = 1>(all)
        total = ReduceSum(floats)
        y = Add(x, total)
      })");
  EXPECT_THAT(
      NewRuntime({.work_memory = memory_})->Load(path),
      StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("constants that the model")));
}

}  // namespace
}  // namespace larder
