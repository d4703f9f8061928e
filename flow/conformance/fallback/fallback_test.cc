// Models that fall back, from the outside, against ONNX Runtime's answers for the whole model.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/testing/status_matchers.h"
#include "flow/model/testing/model_fixture.h"
#include "flow/reference/onnx_runtime.h"
#include "flow/reference/tolerance.h"
#include "gtest/gtest.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using enum absl::StatusCode;

constexpr std::string_view kConvolution = R"(
    g (int64[N, 6] ids) => (float[N, 2] y) <int64[2] flat = {0, -1}> {
      rows = Gather(table, ids)
      features = ConvTranspose(rows, filter)
      pooled = LpPool<kernel_shape = [2]>(features)
      wide = Reshape(pooled, flat)
      y = MatMul(wide, weight)
    })";

Initializers ConvolutionWeights(uint64_t seed) {
  return {{"table", RandomFloats({50, 4}, seed)},
          {"filter", RandomFloats({6, 3, 2}, seed + 1)},
          {"weight", RandomFloats({12, 2}, seed + 2)}};
}

Tensor Strings(Shape shape, const std::vector<std::string>& values) {
  Tensor tensor = Tensor::Allocate(DType::kString, std::move(shape)).value();
  std::ranges::copy(values, static_cast<std::string*>(tensor.data()));
  return tensor;
}

int SubgraphsOf(const Model& model) {
  const std::vector<std::string> parts =
      absl::StrSplit(model.DescribeProgram(), "in ONNX Runtime:");
  return static_cast<int>(parts.size()) - 1;
}

class FallbackTest : public ModelFixture {
 protected:
  // On both devices, cold and warm, with tables that have no cache to speak of. Leaves a model in
  // `model_`.
  void ExpectAgreement(std::string_view text, const Initializers& weights,
                       const std::vector<std::vector<Tensor>>& batches) {
    const std::string path = Write(text, weights);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto reference, OnnxRuntimeSession::Create(path, 1));
    for (const char* device : {"sim", "cpu", "cpu"}) {
      const auto runtime = NewRuntime({.device = device,
                                       .device_cache = CacheSize::Bytes(0),
                                       .host_cache = CacheSize::Bytes(0),
                                       .cache_dir = folder_.PathOf("cache")});
      LARDER_ASSERT_OK_AND_ASSIGN(model_, runtime->Load(path, {}, &report_));
      for (const std::vector<Tensor>& inputs : batches) {
        model_->Prefetch(inputs);
        LARDER_ASSERT_OK_AND_ASSIGN(const auto expected, reference->Run(inputs));
        LARDER_ASSERT_OK_AND_ASSIGN(const auto actual, model_->Run(inputs));
        LARDER_EXPECT_OK(CheckWithinTolerance(actual, expected)) << model_->DescribeProgram();
      }
    }
    EXPECT_EQ(report_.compile_cache, CacheOutcome::kHit);
  }

  void ExpectOneCachedTable() const {
    ASSERT_EQ(model_->Tables().size(), 1);
    EXPECT_TRUE(model_->Tables()[0].cached);
    EXPECT_GT(model_->Tables()[0].lookups, 0);
  }

  std::shared_ptr<const Model> model_;
};

#define ASSERT_AGREEMENT(...) ASSERT_NO_FATAL_FAILURE(ExpectAgreement(__VA_ARGS__))

TEST_F(FallbackTest, UsesAResultBeforeALaterOneOfTheSameLength) {
  ASSERT_AGREEMENT(R"(
      g (float[N] x) => (int64[2, M] both, int64[1, M] y) {
        a = Sinh(x)
        r = Relu(a)
        late = NonZero(r)
        early = NonZero(x)
        both = Concat<axis = 0>(late, early)
        negative = Neg(early)
        y = Abs(negative)
      })",
                   {}, {{RandomFloats({5}, 1)}});
}

TEST_F(FallbackTest, RefusesTheEmptyInputsOnWhichARecurrentCellWouldAbort) {
  const auto model =
      LoadAfresh(Write(R"(g (float[T, N, 2] x) => (float[1, N, 3] y) {
                 all, y = GRU<hidden_size = 3, clip = 1.0>(x, w, r) })",
                       {{"w", RandomFloats({1, 9, 2}, 1)}, {"r", RandomFloats({1, 9, 3}, 2)}}));
  LARDER_EXPECT_OK(model->Run({RandomFloats({4, 1, 2}, 3)}));
  for (const Shape& shape : {Shape{0, 1, 2}, Shape{4, 0, 2}}) {
    EXPECT_THAT(model->Run({RandomFloats(shape, 3)}), StatusIs(kInvalidArgument, HasSubstr("GRU")));
  }
}

TEST_F(FallbackTest, RunsNeighboursInOneSubgraphWithTheTableCached) {
  ASSERT_AGREEMENT(kConvolution, ConvolutionWeights(1),
                   {{RandomIds({1, 6}, 50, 1)}, {RandomIds({9, 6}, 50, 2)}});
  ExpectOneCachedTable();
  EXPECT_THAT(model_->FallbackOperators(), ElementsAre("ConvTranspose", "LpPool"));
  EXPECT_EQ(SubgraphsOf(*model_), 1);
  EXPECT_THAT(model_->DescribeProgram(),
              AllOf(HasSubstr("ConvTranspose node 'features'"), HasSubstr("dense")));
  EXPECT_EQ(model_->signature().outputs[0].TypeString(), "float32[N, 2]");
  EXPECT_THAT(model_->Run({}), StatusIs(kInvalidArgument, HasSubstr("'ids' is missing")));
}

TEST_F(FallbackTest, RetrainedModelHitsSinceTheEntryHoldsNoWeights) {
  const Initializers weights = ConvolutionWeights(1);
  LoadAfresh(Write(kConvolution, weights));
  for (const auto& file : std::filesystem::directory_iterator(folder_.PathOf("cache"))) {
    EXPECT_THAT(ReadFile(file.path()),
                IsOkAndHolds(Not(HasSubstr(
                    std::string(static_cast<const char*>(weights.at("filter").data()), 8)))));
  }
  LoadAfresh(Write(kConvolution, ConvolutionWeights(7)));
  EXPECT_EQ(report_.compile_cache, CacheOutcome::kHit);
  ASSERT_AGREEMENT(kConvolution, ConvolutionWeights(7), {{RandomIds({3, 6}, 50, 1)}});
}

TEST_F(FallbackTest, KeepsASubgraphWithinTheWorkMemory) {
  const auto memory = std::make_shared<MemoryBudget>(1 << 20);
  const auto model = LoadAfresh(Write("g (int64[1] size) => (float[] y) { y = HannWindow(size) }"),
                                {}, {.work_memory = memory});
  EXPECT_THAT(model->FallbackOperators(), ElementsAre("HannWindow"));
  const auto run = [&](int64_t size) { return model->Run({Tensor::Of<int64_t>({1}, {size})}); };
  EXPECT_THAT(run(int64_t{1} << 33),
              StatusIs(absl::StatusCode::kResourceExhausted, HasSubstr("can never fit")));

  MemoryClaim most(*memory);
  most.ForceResize(900'000);
  const std::jthread other([&] {
    while (memory->waiting() == 0) std::this_thread::yield();
    most = {};
  });
  EXPECT_EQ(run(100'000).value()[0].element_count(), 100'000);
}

TEST_F(FallbackTest, ServesManyThreads) {
  const auto model = LoadAfresh(Write(kConvolution, ConvolutionWeights(1)));
  const std::vector<Tensor> inputs = {RandomIds({20, 6}, 50, 1)};
  const std::string expected = BitsOfRun(*model, inputs);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int round = 0; round < 20; ++round) EXPECT_EQ(BitsOfRun(*model, inputs), expected);
    });
  }
}

TEST_F(FallbackTest, CarriesSizesKnownOnlyAtRunTimeAndSharesATableBetweenPrograms) {
  ASSERT_AGREEMENT(R"(
      g (int64[N] ids) => (float[] y, int64[] count, float[] twice) {
        early = Gather(table, ids)
        doubled = Concat<axis = 0>(early, early)
        twice = Exp(doubled)
        distinct, first, back = Unique(ids)
        late = Gather(table, distinct)
        count = Shape(late)
        again = Gather(late, back)
        joined = Concat<axis = 0>(again, early)
        y = Add(joined, twice)
      })",
                   {{"table", RandomFloats({9, 4}, 1)}},
                   {{RandomIds({20}, 9, 1)}, {RandomIds({1}, 9, 2)}});
  ExpectOneCachedTable();
  EXPECT_THAT(model_->FallbackOperators(), ElementsAre("Unique"));
}

TEST_F(FallbackTest, BlamesNoRowThatIsNotTheCallers) {
  const auto model = LoadAfresh(Write(
      "g (int64[N] ids) => (float[] y) { distinct = Unique(ids) y = Gather(table, distinct) }",
      {{"table", RandomFloats({9, 4}, 1)}}));
  const auto outputs = model->Run({Tensor::Of<int64_t>({3}, {77, 1, 2})});
  EXPECT_THAT(outputs, StatusIs(kOutOfRange, HasSubstr("77")));
  EXPECT_EQ(BlamedRow(outputs.status()), std::nullopt);
}

TEST_F(FallbackTest, KeepsATableCachedWhenItsIdsHaveNoKnownRank) {
  ASSERT_AGREEMENT(R"(
      g (int64[N] ids, int64[R] shape) => (float[] y) {
        shaped = Reshape(ids, shape)
        rows = Gather(table, shaped)
        y = Relu(rows)
      })",
                   {{"table", RandomFloats({9, 4}, 1)}},
                   {{RandomIds({6}, 9, 1), Tensor::Of<int64_t>({2}, {2, 3})},
                    {RandomIds({1}, 9, 1), Tensor::Of<int64_t>({0}, {})}});
  ExpectOneCachedTable();
}

TEST_F(FallbackTest, RunsControlFlowThatReadsOuterValuesAndWeights) {
  const auto batch = [](int64_t trips, bool flag) {
    return std::vector{RandomFloats({2, 3}, 1), Tensor::Of<int64_t>({}, {trips}),
                       Tensor::Of<bool>({}, {flag})};
  };
  ASSERT_AGREEMENT(R"(
      g (float[N, 3] x, int64 trips, bool flag) => (float[] y, float[] history) {
        scaled = Mul(x, weight)
        last, history = Loop(trips, , x) <body = body (int64 i, bool go, float[] sum) => (bool more, float[] next, float[] item) {
          more = Identity(go)
          axes = Constant<value = int64[1] {0}>()
          step = Mul(scaled, weight)
          next = Add(sum, step)
          item = Unsqueeze(next, axes)
        }>
        y = If(flag) <then_branch = a () => (float[] p) { p = Neg(last) },
                      else_branch = b () => (float[] q) { q = Constant<value_floats = [1.0, 2.0]>() }>
      })",
                   {{"weight", RandomFloats({3}, 1)}}, {batch(3, true), batch(1, false)});
  EXPECT_THAT(model_->FallbackOperators(), ElementsAre("If", "Loop"));
}

TEST_F(FallbackTest, KeepsATableCachedThatAGeneralLoopGathersFrom) {
  ASSERT_AGREEMENT(
      R"(
      g (int32[N, 3] ids, int64 trips) => (float[] y) <int64[1] first = {0}> {
        y = Loop(trips, "") <body = body (int64 i, bool go) => (bool more, float[] least) {
          more = Identity(go)
          own = Gather(ids, i)
          rows = Gather(table, own)
          least = ReduceMin<keepdims = 0>(rows, first)
        }>
      })",
      {{"table", RandomFloats({9, 4}, 1)}},
      {{Tensor::Of<int32_t>({2, 3}, {8, 0, -2, 5, 5, 1}), Tensor::Of<int64_t>({}, {2})}});
  ExpectOneCachedTable();
  const auto outputs =
      model_->Run({Tensor::Of<int32_t>({2, 3}, {0, 0, 0, 0, 9, 0}), Tensor::Of<int64_t>({}, {2})});
  EXPECT_THAT(outputs, StatusIs(kOutOfRange, HasSubstr("'table'")));
  EXPECT_EQ(BlamedRow(outputs.status()), 1);
}

TEST_F(FallbackTest, ATableThatOnlyABranchGathersFromIsResident) {
  ASSERT_AGREEMENT(R"(
      g (int64[N] ids, bool valid) => (float[] y) {
        y = If(valid) <then_branch = a () => (float[] p) { p = Gather(table, ids) },
                       else_branch = b () => (float[] q) { q = Cast<to = 1>(ids) }>
      })",
                   {{"table", RandomFloats({9, 4}, 1)}},
                   {{RandomIds({3}, 9, 1), Tensor::Of<bool>({}, {true})},
                    {Tensor::Of<int64_t>({1}, {99}), Tensor::Of<bool>({}, {false})}});
  ASSERT_EQ(model_->Tables().size(), 1);
  EXPECT_FALSE(model_->Tables()[0].cached);
}

TEST_F(FallbackTest, PassesSequencesBetweenSubgraphs) {
  ASSERT_AGREEMENT(R"(
      g (float[N] x, int64 position) => (float[] y) {
        negated = Neg(x)
        list = SequenceConstruct(x, negated)
        shorter = SequenceErase(list, position)
        length = SequenceLength(shorter)
        zero = Sub(length, length)
        y = SequenceAt(shorter, zero)
      })",
                   {},
                   {{RandomFloats({3}, 1), Tensor::Of<int64_t>({}, {0})},
                    {RandomFloats({2}, 1), Tensor::Of<int64_t>({}, {1})}});
  EXPECT_EQ(SubgraphsOf(*model_), 2);
}

TEST_F(FallbackTest, RunsOtherDomainsAndOldOpsets) {
  ASSERT_AGREEMENT(
      R"(<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 3, "com.microsoft" : 1]>
      g (float[N, 2] x) => (float[] y, float[] same) {
        scaled = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [3.0, 4.0]>(x)
        y = com.microsoft.Trilu<upper = 0>(scaled)
        same = Identity(x)
      })",
      {}, {{RandomFloats({3, 2}, 1)}});
  EXPECT_THAT(model_->FallbackOperators(), ElementsAre("ai.onnx.ml.Scaler", "com.microsoft.Trilu"));

  ASSERT_AGREEMENT(R"(<ir_version: 4, opset_import: ["" : 6]>
      g (int64[N] ids) => (float[] y) { rows = Gather(table, ids) y = Relu(rows) })",
                   {{"table", RandomFloats({9, 4}, 1)}}, {{RandomIds({5}, 9, 1)}});
  ExpectOneCachedTable();
  EXPECT_THAT(model_->FallbackOperators(), ElementsAre("Relu"));
}

TEST_F(FallbackTest, TakesAndGivesStrings) {
  const std::string path = Write(R"(<ir_version: 9, opset_import: ["" : 20, "ai.onnx.ml" : 3]>
      g (string[N] names) => (float[N, 1] y, string[N] shouted) <string[1] bang = {"!"}> {
        ids = ai.onnx.ml.LabelEncoder<keys_strings = ["a", "b"], values_int64s = [1, 2], default_int64 = 0>(names)
        y = Gather(table, ids)
        shouted = StringConcat(names, bang)
      })",
                                 {{"table", Tensor::Of<float>({2, 1}, {10, 11})}});
  const auto model = LoadAfresh(path);
  EXPECT_EQ(model->signature().inputs[0].TypeString(), "string[N]");
  EXPECT_EQ(model->signature().outputs[1].TypeString(), "string[N]");
  const std::string odd("a\0z", 3);
  LARDER_ASSERT_OK_AND_ASSIGN(const auto outputs, model->Run({Strings({3}, {"a", "", odd})}));
  EXPECT_THAT(FloatsOf(outputs[0]), ElementsAre(11, 10, 10));
  EXPECT_THAT(absl::Span(static_cast<std::string*>(outputs[1].data()), 3),
              ElementsAre("a!", "!", odd + "!"));

  const auto beyond = model->Run({Strings({2}, {"a", "b"})});
  EXPECT_THAT(beyond, StatusIs(kOutOfRange));
  EXPECT_EQ(BlamedRow(beyond.status()), 1);
  EXPECT_THAT(model->Run({RandomIds({2}, 2, 1)}),
              StatusIs(kInvalidArgument, HasSubstr("takes string[N]")));
  EXPECT_THAT(NewRuntime()->Load(path, {.fallback = false}), StatusIs(kUnimplemented));
}

TEST_F(FallbackTest, NamesTheForeignNodeThatReadsATableWhole) {
  std::vector<std::string> warnings;
  LoadAfresh(
      Write("g (int64[N] ids) => (float[] y, float[] d) { y = Gather(table, ids) d = Det(table) }",
            {{"table", RandomFloats({4, 4}, 1)}}),
      {},
      {.device_cache = CacheSize::Bytes(0),
       .host_cache = CacheSize::Bytes(0),
       .warn = [&](std::string_view text) { warnings.emplace_back(text); }});
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("Det node 'd'")));
}

TEST_F(FallbackTest, ListsAllOperatorsThatCannotRun) {
  const std::string path = Write(R"(<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>
      g (float[N, 2, 2] x) => (float[] y) { a = Det(x) b = mine.First(a) c = Det(b) d = Relu(c) y = mine.Second(d) })");
  EXPECT_THAT(
      NewRuntime()->Load(path, {.fallback = false}),
      StatusIs(kUnimplemented, HasSubstr("unsupported operators: Det, mine.First, mine.Second")));
  EXPECT_THAT(
      NewRuntime()->Load(path),
      StatusIs(kUnimplemented, AllOf(HasSubstr("unsupported operators: mine.First, mine.Second;"),
                                     Not(HasSubstr("\n")))));
}

TEST_F(FallbackTest, ReportsWhatOnnxRuntimeRefuses) {
  EXPECT_THAT(NewRuntime()->Load(Write("g (float[N, 2] x) => (float[] y) { y = LpPool(x) }")),
              StatusIs(kInvalidArgument, HasSubstr("kernel_shape")));
  const auto model = LoadAfresh(Write("g (float[N, M] x) => (float[] y) { y = Det(x) }"));
  EXPECT_THAT(model->Run({RandomFloats({2, 3}, 1)}), StatusIs(kInvalidArgument, HasSubstr("Det")));
  LARDER_EXPECT_OK(model->Run({RandomFloats({2, 2}, 1)}));
}

TEST_F(FallbackTest, NeedsOnnxRuntimeOnlyForAModelThatFallsBack) {
  const auto runtime = NewRuntime(
      {.cache_dir = folder_.PathOf("cache"), .onnx_runtime_library = folder_.PathOf("absent.so")});
  LARDER_ASSERT_OK_AND_ASSIGN(const auto native,
                              runtime->Load(Write(Ranker::kText, Ranker::Weights(1))));
  EXPECT_THAT(native->FallbackOperators(), IsEmpty());

  const std::string path = Write(kConvolution, ConvolutionWeights(1));
  const auto cannot_open = StatusIs(
      kFailedPrecondition, AllOf(HasSubstr("cannot open ONNX Runtime"), HasSubstr("absent.so")));
  EXPECT_THAT(runtime->Load(path), cannot_open);
  LoadAfresh(path);
  EXPECT_THAT(runtime->Load(path), cannot_open);
}

TEST_F(FallbackTest, VisitsIdsOnBothSidesOfASubgraph) {
  Initializers weights = ConvolutionWeights(1);
  weights.erase("weight");
  weights["later"] = RandomFloats({15, 4}, 5);
  const auto model = LoadAfresh(Write(R"(
      g (int64[N, 6] ids) => (y) <int64[2] flat = {0, -1}> {
        rows = Gather(table, ids)
        features = ConvTranspose(rows, filter)
        wide = Reshape(features, flat)
        best = ArgMax<axis = 1, keepdims = 0>(wide)
        found = Gather(later, best)
        y = Hardmax(found)
      })",
                                      weights),
                                {}, {.device_cache = CacheSize::Bytes(0)});
  std::vector<std::string> visited;
  LARDER_ASSERT_OK(
      model->VisitIds({RandomIds({5, 6}, 50, 1)}, [&](absl::Span<const TableIds> lookups) {
        for (const TableIds& lookup : lookups)
          visited.push_back(
              absl::StrCat(lookup.ids.size(), " in ", model->Tables()[lookup.table].name));
        return absl::OkStatus();
      }));
  EXPECT_THAT(visited, ElementsAre("30 in table", "5 in later"));
  for (const TableReport& table : model->Tables())
    EXPECT_EQ(table.store_reads > 0, table.name == "table");
}

}  // namespace
}  // namespace larder
