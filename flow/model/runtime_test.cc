#include "flow/model/runtime.h"

#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/testing/status_matchers.h"
#include "device/sim/backend.h"
#include "flow/model/hit_rate.h"
#include "flow/model/testing/model_fixture.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointwise;
using ::testing::StartsWith;
using enum absl::StatusCode;

void ExpectScores(const Model& model, const Initializers& weights) {
  const std::vector<Tensor> inputs = Ranker::Inputs(9, 1);
  LARDER_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> outputs, model.Run(inputs));
  EXPECT_THAT(FloatsOf(outputs[0]), Pointwise(FloatNear(1e-4), Ranker::Score(weights, inputs[0])));
}

class DeviceTest : public ModelFixture, public ::testing::WithParamInterface<const char*> {
 protected:
  std::shared_ptr<const Model> Load(CacheSize cache = {}, const LoadOptions& load = {}) {
    return LoadAfresh(path_, load,
                      {.device = GetParam(), .device_cache = cache, .host_cache = cache});
  }

  const Initializers weights_ = Ranker::Weights(1);
  const std::string path_ = Write(Ranker::kText, weights_);
};

INSTANTIATE_TEST_SUITE_P(All, DeviceTest, ::testing::Values("cpu", "sim"),
                         [](const auto& info) { return info.param; });

TEST_P(DeviceTest, ScoresWithAndWithoutTheOptionalPasses) {
  const auto optimized = Load();
  const auto plain = Load({}, {.optimize = false});
  ExpectScores(*optimized, weights_);
  ExpectScores(*plain, weights_);
  EXPECT_THAT(optimized->DescribeProgram(), HasSubstr("lookup{sum}"));
  EXPECT_THAT(plain->DescribeProgram(), HasSubstr("reduce{"));
}

TEST_P(DeviceTest, GivesTheSameBitsAtEveryCacheSize) {
  const auto resident = Load();
  EXPECT_FALSE(resident->Tables()[0].cached);
  for (const double percent : {0, 5, 30}) {
    const auto cached = Load(CacheSize::Percent(percent));
    for (const int64_t rows : {1, 0, 200, 7, 200}) {
      const std::vector<Tensor> inputs = Ranker::Inputs(rows, rows);
      if (rows == 7) cached->Prefetch(inputs);
      EXPECT_EQ(BitsOfRun(*cached, inputs), BitsOfRun(*resident, inputs))
          << percent << "%, " << rows;
    }
    const TableReport table = cached->Tables()[0];
    EXPECT_TRUE(table.cached);
    EXPECT_EQ(table.lookups, 408 * 3);
    EXPECT_GT(table.store_reads, 0);
  }
}

TEST_P(DeviceTest, HasTheSameHitRateWithAndWithoutPrefetch) {
  const RuntimeOptions one_tier = {.device = GetParam(),
                                   .device_cache = CacheSize::Percent(50),
                                   .host_cache = CacheSize::Bytes(0)};
  const auto plain = LoadAfresh(path_, {}, one_tier);
  const auto prefetching = LoadAfresh(path_, {}, one_tier);
  EXPECT_EQ(HitRateOf(plain->Tables()), std::nullopt);
  for (int batch = 0; batch < 40; ++batch) {
    const std::vector<Tensor> inputs = Ranker::Inputs(10, batch);
    // Prefetching the batch a step ahead gives its rows the time to arrive.
    prefetching->Prefetch(Ranker::Inputs(10, batch + 1));
    EXPECT_EQ(BitsOfRun(*prefetching, inputs), BitsOfRun(*plain, inputs));
  }
  const double hit_rate = HitRateOf(plain->Tables()).value();
  EXPECT_GT(hit_rate, 0.1);
  EXPECT_LT(hit_rate, 0.7);
  EXPECT_EQ(HitRateOf(prefetching->Tables()), hit_rate);
}

TEST_P(DeviceTest, ServesManyThreadsWhileTheyLoadAndUnload) {
  const std::vector<Tensor> inputs = Ranker::Inputs(40, 2);
  const std::string expected = BitsOfRun(*Load(), inputs);
  const auto runtime = NewRuntime({.device = GetParam(),
                                   .device_cache = CacheSize::Bytes(4096),
                                   .host_cache = CacheSize::Bytes(0)});
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (int round = 0; round < 8; ++round) {
        LARDER_ASSERT_OK_AND_ASSIGN(const auto model, runtime->Load(path_));
        if (thread == round) runtime->Unload(path_);
        model->Prefetch(inputs);
        EXPECT_EQ(BitsOfRun(*model, inputs), expected);
      }
    });
  }
}

TEST_P(DeviceTest, StopsWheneverTheCallerAsksAndStaysUsable) {
  const auto model = Load(CacheSize::Percent(10));
  const std::vector<Tensor> inputs = Ranker::Inputs(2000, 1);
  const std::string expected = BitsOfRun(*model, inputs);
  const std::thread::id caller = std::this_thread::get_id();
  int stopped = 0;
  for (bool stops = true; stops; stopped += stops) {
    int asked = 0;
    const auto should_stop = [&] {
      EXPECT_EQ(std::this_thread::get_id(), caller);
      return asked++ == stopped;
    };
    const absl::Status status = model->Run(inputs, {.should_stop = should_stop}).status();
    stops = asked > stopped;
    EXPECT_EQ(status.code(), stops ? kCancelled : kOk);
    EXPECT_EQ(BitsOfRun(*model, inputs), expected);
  }
  EXPECT_GT(stopped, 0);
}

TEST_P(DeviceTest, ChecksTheArgumentsOfEachCall) {
  const auto model = Load();
  ExpectScores(*model, weights_);
  EXPECT_THAT(model->Run({}), StatusIs(kInvalidArgument, HasSubstr("'ids' is missing")));
  EXPECT_THAT(model->Run({RandomFloats({2, 3}, 1)}),
              StatusIs(kInvalidArgument, HasSubstr("'ids' is float32[2, 3]")));
  EXPECT_THAT(model->Run({RandomIds({2, 4}, 5, 1)}),
              StatusIs(kInvalidArgument, HasSubstr("takes int64[N, 3]")));
  const auto bad_id =
      model->Run({Tensor::Of<int64_t>({2, 3}, {1, 2, 3, 4, 777, 6})}, {.first_row = 10});
  EXPECT_THAT(bad_id, StatusIs(kOutOfRange,
                               AllOf(HasSubstr("'table'"), HasSubstr("777"), HasSubstr("row 11"))));
  ExpectScores(*model, weights_);
}

TEST_P(DeviceTest, TakesTheCallersWeights) {
  const Initializers other = Ranker::Weights(2);
  const auto runtime = NewRuntime({.device = GetParam()});
  LoadOptions load;
  Initializers mixed = weights_;
  for (const char* name : {"table", "mean"}) mixed[name] = load.weights[name] = other.at(name);
  LARDER_ASSERT_OK_AND_ASSIGN(const auto theirs, runtime->Load(path_, load));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto files, runtime->Load(path_));
  ExpectScores(*theirs, mixed);
  ExpectScores(*files, weights_);

  EXPECT_THAT(runtime->Load(path_, {.weights = {{"tabel", other.at("table")}}}),
              StatusIs(kNotFound, AllOf(StartsWith(path_), HasSubstr("'tabel'"))));
  EXPECT_THAT(
      runtime->Load(path_, {.weights = {{"mean", RandomFloats({5}, 1)}}}),
      StatusIs(kInvalidArgument, HasSubstr("'mean' is float32[4] in the model, not float32[5]")));
}

TEST_P(DeviceTest, NamesTheNodeThatKeepsATableBeyondTheBudget) {
  const std::string path = Write(R"(
      tied (int64[N] ids) => (float[N, 3] scores) {
        rows = Gather(table, ids)
        [all_items] scores = Gemm<transB = 1>(rows, table)
      })",
                                 {{"table", Tensor::Of<float>({3, 2}, {1, 2, 3, 4, 5, 6})}});
  std::vector<std::string> warnings;
  RuntimeOptions options = {.device = GetParam(),
                            .warn = [&](std::string_view text) { warnings.emplace_back(text); }};
  LoadAfresh(path, {}, options);
  EXPECT_THAT(warnings, IsEmpty());

  options.device_cache = options.host_cache = CacheSize::Bytes(8);
  const auto model = LoadAfresh(path, {}, options);
  EXPECT_THAT(warnings,
              ElementsAre(AllOf(HasSubstr("'table'"), HasSubstr("Gemm node 'all_items'"))));
  EXPECT_FALSE(model->Tables()[0].cached);
  LARDER_ASSERT_OK_AND_ASSIGN(const auto outputs, model->Run({Tensor::Of<int64_t>({1}, {1})}));
  EXPECT_THAT(FloatsOf(outputs[0]), ElementsAre(11, 25, 39));
}

using RuntimeTest = ModelFixture;

TEST_F(RuntimeTest, KeepsAModelUntilItsFileIsReplaced) {
  for (const bool external_data : {false, true}) {
    const auto write = [&](uint64_t seed) {
      return WriteModel(folder_.path(), Ranker::kText, Ranker::Weights(seed),
                        {.external_data = external_data});
    };
    const auto runtime =
        NewRuntime({.device_cache = CacheSize::Bytes(0), .host_cache = CacheSize::Bytes(0)});
    const std::string path = write(1);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto first, runtime->Load(path, {}, &report_));
    EXPECT_FALSE(report_.function_cache_hit);
    EXPECT_THAT(runtime->Load(path, {}, &report_), IsOkAndHolds(first));
    EXPECT_TRUE(report_.function_cache_hit);

    write(2);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto second, runtime->Load(path, {}, &report_));
    EXPECT_FALSE(report_.function_cache_hit);
    ExpectScores(*second, Ranker::Weights(2));
    ExpectScores(*first, Ranker::Weights(1));
  }
}

TEST_F(RuntimeTest, KeepsModelsApartByOptionsAndForgetsThemOnRequest) {
  const auto runtime = NewRuntime();
  const std::string path = Write(Ranker::kText, Ranker::Weights(1));
  const auto hits = [&](const LoadOptions& options) {
    LARDER_EXPECT_OK(runtime->Load(path, options, &report_));
    return report_.function_cache_hit;
  };
  EXPECT_FALSE(hits({}));
  EXPECT_FALSE(hits({.optimize = false}));
  EXPECT_FALSE(hits({.fallback = false}));
  EXPECT_TRUE(hits({.optimize = false}));
  runtime->Unload(path);
  EXPECT_FALSE(hits({}));
  EXPECT_FALSE(hits({.optimize = false}));
}

TEST_F(RuntimeTest, RunsTheInitSectionOnceForEachDevice) {
  const std::string path =
      Write(R"(g (float[N, 4] x) => (float[N, 4] y) { e = Exp(w) y = MatMul(x, e) })",
            {{"w", RandomFloats({4, 4}, 1)}});
  const auto control = std::make_shared<SimControl>();
  int64_t launches = 0;
  for (const char* device : {"sim:0", "sim:1"}) {
    const auto runtime =
        NewRuntime({.device = device, .backends = {SimBackend({.control = control})}});
    ++launches;
    for (int round = 0; round < 3; ++round) {
      LARDER_ASSERT_OK_AND_ASSIGN(const auto model, runtime->Load(path));
      EXPECT_EQ(control->count(SimCall::kLaunch), launches);
      LARDER_EXPECT_OK(model->Run({RandomFloats({2, 4}, 1)}));
      EXPECT_EQ(control->count(SimCall::kLaunch), ++launches);
    }
  }
}

TEST_F(RuntimeTest, SaysWhichFileOrDeviceIsMissing) {
  const std::string path = folder_.PathOf("absent.onnx");
  EXPECT_THAT(NewRuntime()->Load(path), StatusIs(kNotFound, StartsWith(path)));
  EXPECT_THAT(Runtime::Create({.device = "abacus"}),
              StatusIs(kInvalidArgument, HasSubstr("abacus")));
}

}  // namespace
}  // namespace larder
