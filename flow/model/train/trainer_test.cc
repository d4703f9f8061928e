#include "flow/model/train/trainer.h"

#include <cerrno>
#include <cmath>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/file_faults.h"
#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "flow/model/import_tables.h"
#include "flow/model/train/trainer_fixture.h"
#include "ps/store/rocksdb/backend.h"

namespace larder {
namespace {

using ::testing::Each;
using ::testing::Field;
using ::testing::Gt;
using ::testing::HasSubstr;

constexpr int64_t kRows = 3000;

// The table of tags is read by ids that the items' rows choose, in a second stage.
constexpr char kRecommender[] = R"(
    m (int64[N] user, int64[N, 3] items) => (float[N] score) <int64[1] axes = {1}> {
      who = Gather(users, user)
      rows = Gather(catalog, items)
      taste = ReduceMean<keepdims = 0>(rows, axes)
      tag = ArgMax<axis = 1, keepdims = 0>(taste)
      hint = Gather(tags, tag)
      all = Concat<axis = 1>(who, taste, hint)
      hidden = MatMul(all, layer)
      bent = Tanh(hidden)
      logit = MatMul(bent, head)
      score = Sigmoid(logit)
    })";

Tensor Centered(Shape shape, uint64_t seed) {
  Tensor tensor = RandomFloats(std::move(shape), seed);
  for (float& number : tensor.values<float>()) number -= 1;
  return tensor;
}

struct Sample {
  explicit Sample(uint64_t seed)
      : inputs{RandomIds({48}, kRows, seed), RandomIds({48, 3}, seed % 2 == 0 ? 60 : kRows, seed)},
        labels(RandomFloats({48}, seed)) {
    for (float& label : labels.values<float>()) label = label < 1 ? 0 : 1;
  }

  Examples examples() const { return {inputs, labels}; }

  std::vector<Tensor> inputs;
  Tensor labels;
};

class TrainerTest : public TrainerFixture {
 protected:
  std::string WriteRecommender(uint64_t seed, const std::string& name) const {
    return WriteModel(folder_.path(), kRecommender,
                      {{"users", Centered({kRows, 4}, seed)},
                       {"catalog", Centered({kRows, 8}, 2)},
                       {"tags", Centered({8, 4}, 3)},
                       {"layer", Centered({16, 8}, 4)},
                       {"head", Centered({8}, 5)}},
                      {.name = name, .external_data = true});
  }

  // Up to step `end`, on seven samples in turn, with the next two prefetched.
  static void Train(Trainer& trainer, int64_t end) {
    for (int64_t step = trainer.steps(); step < end; ++step) {
      for (const int ahead : {1, 2}) trainer.Prefetch(Sample((step + ahead) % 7).examples());
      LARDER_ASSERT_OK(trainer.Step(Sample(step % 7).examples()));
    }
  }

  auto BitsAfter(int64_t steps, Trainer& trainer) {
    Train(trainer, steps);
    return BitsOf(Exported(trainer));
  }

  static RuntimeOptions Cached(RuntimeOptions options = {}) {
    options.device_cache = CacheSize::Percent(1);
    options.host_cache = CacheSize::Bytes(0);
    return options;
  }

  const std::string path_ = WriteRecommender(1, "model.onnx");
  const std::string state_ = folder_.PathOf("state");
  const TrainerOptions adam_ = {.optimizer = ps::Optimizer::Adam(0.01)};
};

TEST_F(TrainerTest, LearnsWhatItSees) {
  const auto trainer = Started(path_, adam_);
  const Sample sample(1);
  const double first = trainer->Step(sample.examples()).value();
  for (int step = 0; step < 60; ++step) LARDER_ASSERT_OK(trainer->Step(sample.examples()));
  EXPECT_LT(trainer->Step(sample.examples()).value(), first / 10);
}

TEST_F(TrainerTest, TheCacheChangesNoBit) {
  const std::vector<RuntimeOptions> devices = {
      {},
      {.device = "sim:0"},
      {.device = "sim:0",
       .backends = {SimBackend({.compute_kernels = false, .computes_on_rows = false})}}};
  for (const RuntimeOptions& device : devices) {
    for (const auto make : {ps::Optimizer::Sgd, ps::Optimizer::Adagrad, ps::Optimizer::Adam}) {
      const auto resident = Started(path_, {.optimizer = make(0.05)}, device);
      const auto cached = Started(path_, {.optimizer = make(0.05)}, Cached(device));
      EXPECT_TRUE(BitsAfter(20, *resident) == BitsAfter(20, *cached)) << device.device;
      EXPECT_THAT(resident->Tables(), Each(Field(&TableReport::cached, false)));
      EXPECT_THAT(cached->Tables()[0].writebacks, Gt(0));
      EXPECT_THAT(cached->Tables()[0].evictions, Gt(0));
    }
  }
}

TEST_F(TrainerTest, ResumesFromTheCheckpointWhateverCameAfterIt) {
  const auto straight = BitsAfter(20, *Started(path_, adam_));
  const auto resume = [&](const RuntimeOptions& runtime, const char* position) {
    auto trainer = Create(path_, adam_, runtime).value();
    EXPECT_THAT(trainer->Start(state_), IsOkAndHolds(position));
    return trainer;
  };
  BitsAfter(5, *resume(Cached(), ""));
  {
    const auto trainer = resume(Cached(), "");
    Train(*trainer, 9);
    LARDER_ASSERT_OK(trainer->Checkpoint("nine"));
    BitsAfter(14, *trainer);
  }
  EXPECT_TRUE(BitsAfter(20, *resume({}, "nine")) == straight);
}

TEST_F(TrainerTest, RefusesAnotherRunsCheckpointAndKeepsIt) {
  const auto start = [&](const std::string& path, const TrainerOptions& options) {
    return Create(path, options).value()->Start(state_);
  };
  {
    const auto trainer = Create(path_, adam_).value();
    LARDER_ASSERT_OK(trainer->Start(state_));
    LARDER_ASSERT_OK(trainer->Checkpoint("mine"));
    EXPECT_THAT(start(path_, adam_), StatusIs(absl::StatusCode::kAborted));
  }
  const auto refused = StatusIs(absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(start(WriteRecommender(9, "other.onnx"), adam_), refused);
  EXPECT_THAT(start(path_, {.optimizer = ps::Optimizer::Sgd(1)}), refused);
  EXPECT_THAT(start(path_, LeastSquares(adam_.optimizer)), refused);
  EXPECT_THAT(start(path_, {.optimizer = adam_.optimizer, .trainable = {"-head"}}), refused);
  EXPECT_THAT(start(WriteRecommender(1, "same.onnx"), adam_), IsOkAndHolds("mine"));
}

TEST_F(TrainerTest, RefusesTrainedRowsWhoseCheckpointIsMissing) {
  {
    const auto trainer = Create(path_, adam_).value();
    LARDER_ASSERT_OK(trainer->Start(state_));
    Train(*trainer, 3);
    LARDER_ASSERT_OK(trainer->Checkpoint("three"));
  }
  for (const auto& entry : std::filesystem::directory_iterator(state_)) {
    if (entry.path().filename().string().starts_with("checkpoint"))
      std::filesystem::remove_all(entry);
  }
  EXPECT_THAT(Create(path_, adam_).value()->Start(state_),
              StatusIs(absl::StatusCode::kDataLoss, ::testing::HasSubstr("checkpoint is missing")));
}

TEST_F(TrainerTest, AFailedStepChangesNothing) {
  const auto trainer = Started(path_, LeastSquares(adam_.optimizer), Cached());
  const auto fails = [&](const Sample& sample, const char* why) {
    EXPECT_THAT(trainer->Step(sample.examples()).status().message(), HasSubstr(why));
  };
  Train(*trainer, 3);
  const Sample bad_id(1);
  bad_id.inputs[1].values<int64_t>()[7] = kRows;
  fails(bad_id, "id 3000 is out of range for table 'catalog' of 3000 rows, in input row 2");
  const Sample bad_label(1);
  bad_label.labels.values<float>()[5] = std::numeric_limits<float>::quiet_NaN();
  fails(bad_label, "the label nan is not finite");
  bad_label.labels.values<float>()[5] = 1e30F;
  fails(bad_label, "the loss is not finite");
  EXPECT_TRUE(BitsAfter(6, *trainer) ==
              BitsAfter(6, *Started(path_, LeastSquares(adam_.optimizer))));
}

TEST_F(TrainerTest, CrossEntropyNeedsProbabilitiesButSurvivesASaturatedSigmoid) {
  const auto step = [&](const char* last) {
    const std::string path =
        Write(std::string("m (float[N, 2] x) => (y) { z = MatMul(x, w) y = ") + last + "(z) }",
              {{"w", Tensor::Of<float>({2}, {100, 200})}});
    return Started(path, adam_)
        ->Step({{Tensor::Of<float>({1, 2}, {1, 1})}, Tensor::Of<float>({1}, {0})});
  };
  EXPECT_THAT(step("Sigmoid"), IsOkAndHolds(300));
  EXPECT_THAT(step("Identity"),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("the score 300, but cross")));
}

TEST_F(TrainerTest, TrainsOverAGenerationThatStaysAsItIs) {
  const auto store =
      std::make_shared<ps::Store>(ps::Store::Open("rocksdb:" + folder_.PathOf("store"),
                                                  {ps::RocksDbBackend()}, {.create = true})
                                      .value());
  LARDER_ASSERT_OK(ImportTables(path_, *store));
  const auto over_files = BitsAfter(10, *Started(path_, adam_));
  for (int run = 0; run < 2; ++run)
    EXPECT_TRUE(BitsAfter(10, *Started(path_, adam_, Cached({.store = store}))) == over_files);

  // The result has the rows of a named generation, also of a table that does not train.
  const std::string other = WriteRecommender(9, "other.onnx");
  const TrainerOptions named = {.trainable = {"-users"}, .load = {.generation = 1}};
  EXPECT_TRUE(BitsAfter(0, *Started(other, named, {.store = store})) == BitsOf(ReadWeights(path_)));
}

TEST_F(TrainerTest, StepsTooSmallForFloat16AddUp) {
  const auto halves = [](Shape shape) {
    Tensor tensor = Tensor::Allocate(DType::kFloat16, std::move(shape)).value();
    auto* const numbers = static_cast<_Float16*>(tensor.data());
    for (int i = 0; i < tensor.element_count(); ++i) numbers[i] = static_cast<_Float16>(i + 1);
    return tensor;
  };
  const std::string path = Write("m (int64[N] id) => (y) { r = Gather(t, id) y = MatMul(r, w) }",
                                 {{"t", halves({300, 2})}, {"w", halves({2})}});
  for (const RuntimeOptions& runtime : {RuntimeOptions(), Cached()}) {
    const auto trainer = Started(path, LeastSquares(ps::Optimizer::Adam(1e-4)), runtime);
    for (int step = 0; step < 100; ++step)
      LARDER_ASSERT_OK(
          trainer->Step({{Tensor::Of<int64_t>({1}, {0})}, Tensor::Of<float>({1}, {0})}));
    Initializers after = Exported(*trainer);
    for (const char* name : {"t", "w"})
      EXPECT_NEAR(static_cast<float>(*static_cast<_Float16*>(after[name].data())), 0.99, 1e-3);
    EXPECT_EQ(static_cast<float>(static_cast<_Float16*>(after["t"].data())[599]), 600);
  }
}

TEST_F(TrainerTest, ItsProgramsAreCachedForAnyWeights) {
  const RuntimeOptions runtime = {.cache_dir = folder_.PathOf("cache")};
  const auto compiled = BitsAfter(3, *Started(path_, adam_, runtime));
  EXPECT_EQ(report_.compile_cache, CacheOutcome::kMiss);
  EXPECT_TRUE(BitsAfter(3, *Started(path_, adam_, runtime)) == compiled);
  EXPECT_EQ(report_.compile_cache, CacheOutcome::kHit);
  LARDER_ASSERT_OK(Create(WriteRecommender(9, "other.onnx"), adam_, runtime));
  EXPECT_EQ(report_.compile_cache, CacheOutcome::kHit);
  for (const TrainerOptions& other : {LeastSquares(adam_.optimizer), {.trainable = {"head"}}}) {
    LARDER_ASSERT_OK(Create(path_, other, runtime));
    EXPECT_EQ(report_.compile_cache, CacheOutcome::kMiss);
  }
}

TEST_F(TrainerTest, AnExportHarmsNeitherTheSourceNorAnEarlierResult) {
  const auto source = BitsOf(ReadWeights(path_));
  const auto trainer = Started(path_, adam_);
  const auto earlier = BitsAfter(1, *trainer);
  Train(*trainer, 2);
  EXPECT_THAT(trainer->Export(path_),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("the model being trained")));
  {
    const ScopedFileFaults full([&](FileOperation operation, std::string_view path) {
      return operation == FileOperation::kWrite && path == result_ ? ENOSPC : 0;
    });
    EXPECT_THAT(trainer->Export(result_), StatusIs(absl::StatusCode::kResourceExhausted));
  }
  EXPECT_TRUE(BitsOf(ReadWeights(result_)) == earlier);
  EXPECT_TRUE(BitsOf(ReadWeights(path_)) == source);
}

TEST_F(TrainerTest, NeverCheckpointsATablesStateOnceItOverflows) {
  const std::string path =
      Write("m (int64[N] id, float[N, 1] x) => (y) { r = Gather(t, id) y = Mul(r, x) }",
            {{"t", Tensor::Of<float>({3, 1}, {0, 0, 0})}});
  for (const RuntimeOptions& runtime : {RuntimeOptions(), Cached()}) {
    const auto trainer = Started(path, LeastSquares(ps::Optimizer::Adagrad(1)), runtime);
    // The gradient is finite, and its square is not.
    LARDER_ASSERT_OK(
        trainer->Step({{Tensor::Of<int64_t>({1}, {1}), Tensor::Of<float>({1, 1}, {1e25F})},
                       Tensor::Of<float>({1}, {1})}));
    EXPECT_THAT(trainer->Checkpoint("late"),
                StatusIs(absl::StatusCode::kInvalidArgument,
                         HasSubstr("table 't': row 1 or its optimizer state is not finite")));
  }
}

TEST_F(TrainerTest, RefusesAGroupOfDevices) {
  EXPECT_THAT(Create(path_, adam_, {.device = "sim:0,sim:1"}),
              StatusIs(absl::StatusCode::kUnimplemented, HasSubstr("one device")));
}

}  // namespace
}  // namespace larder
