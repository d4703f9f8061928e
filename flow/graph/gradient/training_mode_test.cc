// The two graphs of a file in training mode, compiled and run, with the gradients of the step's.

#include "flow/graph/import/training_mode.h"

#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "base/testing/temp_folder.h"
#include "device/cpu/backend.h"
#include "device/sim/backend.h"
#include "flow/graph/compile.h"
#include "flow/graph/gradient/backward.h"
#include "flow/graph/import/import.h"
#include "flow/graph/onnx/read_model.h"
#include "flow/graph/passes/passes.h"
#include "flow/graph/testing/model_file.h"
#include "flow/program/testing/test_machine.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace larder::graph {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using Floats = std::vector<float>;

constexpr int64_t kRows = 1 << 14;
constexpr int64_t kCount = kRows * 2;
// Five standard deviations of the mean of kCount numbers with variance 1.
const double kTolerance = 5 / std::sqrt(kCount);

constexpr char kBatchNorm[] =
    "BatchNormalization<training_mode=1, momentum=0.75, epsilon=0.0>(x, scale, bias, mean, var)";

double MeanOf(const Floats& x) {
  return std::accumulate(x.begin(), x.end(), 0.0) / static_cast<double>(x.size());
}

double CovarianceOf(const Floats& a, const Floats& b, size_t lag = 0) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[(i + lag) % b.size()];
  return sum / static_cast<double>(a.size()) - MeanOf(a) * MeanOf(b);
}

Tensor Matrix(const Floats& numbers) {
  return Tensor::Of<float>({std::ssize(numbers) / 2, 2}, numbers);
}
Tensor Ones() { return Matrix(Floats(kCount, 1)); }
Tensor Key(int64_t key) { return Tensor::Of<int64_t>({1}, {key}); }

class TrainingModeTest : public testing::Test {
 protected:
  absl::StatusOr<TrainingGraphs> Read(std::string_view body, std::string_view outputs = "y",
                                      int opset = 18) {
    const std::string text = absl::StrCat("<ir_version: 8, opset_import: [\"\": ", opset,
                                          "]> m (float[N, 2] x) => (", outputs, R"()
        <float ratio = {0.25}, float keep = {0.75}, bool on = {1}, bool off = {0},
         float[2] scale = {2, 3}, float[2] bias = {1, -1}, float[2] mean = {4, 8},
         float[2] var = {4, 16}> {)",
                                          body, "}");
    model_ = ReadModel(WriteModel(folder_.path(), text)).value();
    return ImportForTraining(model_, GuardingAccessor(model_, guards_));
  }

  std::vector<Floats> Run(const Graph& graph, const std::vector<Tensor>& inputs,
                          bool optimize = true, const Backend& backend = CpuBackend()) {
    program::Program program = CompileGraph(graph, {}, optimize, guards_).value();
    program.clear_devices();
    program::TestMachine machine(backend);
    LARDER_EXPECT_OK(machine.Load(program, [&](std::string_view name, const TensorView& into) {
      return model_.weights.find(name)->second.Read(into.data);
    }));
    const std::vector<Tensor> outputs = machine.executable().Run(inputs).value();
    std::vector<Floats> results;
    results.reserve(outputs.size());
    for (const Tensor& output : outputs)
      results.emplace_back(output.values<float>().begin(), output.values<float>().end());
    return results;
  }

  // Gives the first output and the gradient, with respect to x, of its product with `seed`, which
  // is one more input.
  static Graph WithGradient(const Graph& graph) {
    Builder builder;
    builder.graph() = graph;
    const Value y(builder, graph.outputs[0].node);
    const Value seed = builder.Add(InputOp{"seed"}, {}, y.type(), y.shape());
    const NodeId gradient = Backpropagate(y, seed, {0}).value().dense.at(0).id();
    builder.graph().outputs = {graph.outputs[0], {"gradient", gradient}};
    return RemoveDeadNodes(builder.graph());
  }

  TempFolder folder_;
  OnnxModel model_;
  Guards guards_;
};

TEST_F(TrainingModeTest, AFileInInferenceModeImportsAsForScoring) {
  LARDER_ASSERT_OK_AND_ASSIGN(const TrainingGraphs graphs, Read(R"(
      a = BatchNormalization(x, scale, bias, mean, var)  b = Dropout(a, ratio, off)
      c = Softmax(b)  y = Dropout(c, ratio))"));
  EXPECT_FALSE(graphs.has_noise_key || graphs.uses_batch_statistics);
  EXPECT_TRUE(graphs.running_statistics.empty());
  const auto compiled = [&](const Graph& graph) {
    return CompileGraph(graph, {}, /*optimize=*/false, {}).value().SerializeAsString();
  };
  const std::string scoring = compiled(Import(model_, GuardingAccessor(model_, guards_)).value());
  EXPECT_EQ(compiled(graphs.step), scoring);
  EXPECT_EQ(compiled(graphs.evaluation), scoring);
}

TEST_F(TrainingModeTest, ScoringStillLeavesTrainingModeToTheFallback) {
  for (const std::string& body :
       {std::string("y = Dropout(x, ratio, on)"), std::string("y = RandomUniformLike(x)"),
        absl::StrCat("y, m, v = ", kBatchNorm)}) {
    LARDER_ASSERT_OK(Read(body));
    EXPECT_TRUE(absl::IsUnimplemented(Import(model_, GuardingAccessor(model_, guards_)).status()));
  }
}

TEST_F(TrainingModeTest, DropoutIsSeededAndOffInEvaluation) {
  LARDER_ASSERT_OK_AND_ASSIGN(const TrainingGraphs graphs, Read("y = Dropout(x, ratio, on)"));
  ASSERT_TRUE(graphs.has_noise_key);
  EXPECT_FALSE(graphs.uses_batch_statistics);
  const Floats y = Run(graphs.step, {Ones(), Key(7)})[0];
  EXPECT_THAT(y, Each(testing::AnyOf(0.0F, 4.0F / 3)));
  EXPECT_NEAR(MeanOf(y), 1, kTolerance);
  EXPECT_EQ(Run(graphs.step, {Ones(), Key(7)}, /*optimize=*/false, SimBackend())[0], y);
  EXPECT_THAT(Run(graphs.evaluation, {Ones()})[0], Each(1));
  EXPECT_EQ(Run(WithGradient(graphs.step), {Ones(), Key(7), Ones()}), std::vector({y, y}));
}

TEST_F(TrainingModeTest, MasksAreIndependentAcrossKeysNodesAndPositions) {
  LARDER_ASSERT_OK_AND_ASSIGN(const TrainingGraphs graphs,
                              Read("y = Dropout(x, ratio, on)  z = Dropout(x, ratio, on)", "y, z"));
  constexpr double kVariance = 1.0 / 3;
  Floats previous = Run(graphs.step, {Ones(), Key(INT64_MIN)})[0];
  for (const int64_t key : {0, 1, 2, -1}) {
    const std::vector<Floats> masks = Run(graphs.step, {Ones(), Key(key)});
    EXPECT_NEAR(CovarianceOf(masks[0], masks[1]) / kVariance, 0, kTolerance);
    EXPECT_NEAR(CovarianceOf(masks[0], previous) / kVariance, 0, kTolerance);
    for (size_t lag = 1; lag < kRows; lag = lag < 64 ? lag + 1 : 2 * lag)
      EXPECT_NEAR(CovarianceOf(masks[0], masks[0], lag) / kVariance, 0, kTolerance) << lag;
    previous = masks[0];
  }
}

TEST_F(TrainingModeTest, NeedsNoKeyIfNothingIsDropped) {
  LARDER_ASSERT_OK_AND_ASSIGN(const TrainingGraphs graphs,
                              Read("none = Constant<value_float=0.0>()  y = Dropout(x, none, on)"));
  EXPECT_FALSE(graphs.has_noise_key);
  EXPECT_THAT(Run(graphs.step, {Ones()})[0], Each(1));
}

TEST_F(TrainingModeTest, AttentionDropoutFollowsTheRestOfTheFile) {
  LARDER_ASSERT_OK_AND_ASSIGN(
      const TrainingGraphs graphs,
      Read("a = Softmax(x)  y = Dropout(a, ratio)  z = Dropout(x, ratio, on)", "y, z"));
  EXPECT_THAT(Run(graphs.step, {Ones(), Key(1)})[0], Each(testing::AnyOf(0.0F, 2.0F / 3)));
  EXPECT_THAT(Run(graphs.evaluation, {Ones()})[0], Each(0.5));
}

TEST_F(TrainingModeTest, RandomOperatorsHaveTheirMomentsAndTakeTheirMeansInEvaluation) {
  struct Case {
    const char* body;
    float mean;
    float variance;
  };
  for (const auto& [body, mean, variance] : {
           Case{"y = RandomUniformLike<low=1.0, high=4.0>(x)", 2.5, 0.75},
           Case{"y = RandomNormalLike<mean=3.0, scale=0.5>(x)", 3, 0.25},
           Case{"y = RandomNormal<shape=[16384, 2]>()", 0, 1},
           Case{"y = RandomUniform<shape=[16384, 2]>()", 0.5, 1.0F / 12},
           Case{"p = Mul(x, ratio)  y = Bernoulli(p)", 0.25, 0.1875},
           Case{"u = RandomUniformLike(x)  k = Less(u, keep)  m = Cast<to=1>(k)  y = Div(m, keep)",
                1, 1.0F / 3},
           Case{"u = RandomUniformLike(x)  k = Greater(u, ratio)  y = CastLike(k, x)", 0.75,
                0.1875},
       }) {
    SCOPED_TRACE(body);
    LARDER_ASSERT_OK_AND_ASSIGN(const TrainingGraphs graphs, Read(body));
    const Floats y = Run(graphs.step, {Ones(), Key(3)})[0];
    EXPECT_NEAR(MeanOf(y), mean, kTolerance * std::sqrt(variance));
    EXPECT_NEAR(CovarianceOf(y, y), variance, 2 * kTolerance * variance);
    EXPECT_THAT(Run(graphs.evaluation, {Ones()})[0], Each(mean));
  }
}

TEST_F(TrainingModeTest, RefusesAlphaDropoutAndABadRatio) {
  EXPECT_THAT(Read("u = RandomUniformLike(x)  k = Less(u, keep)  m = Cast<to=1>(k)  y = Add(m, x)")
                  .status()
                  .message(),
              HasSubstr("alpha dropout"));
  EXPECT_THAT(Read("all = Constant<value_float=1.5>()  y = Dropout(x, all, on)").status().message(),
              HasSubstr("'ratio' is not in [0, 1)"));
}

TEST_F(TrainingModeTest, NamesARecurrentCellBehindAnUnsupportedOperator) {
  EXPECT_THAT(Read("a = Atan(x)  y = GRU<hidden_size=1>(a, x, x)").status().message(),
              testing::ContainsRegex("Atan; and GRU node 'y': .*larder.torch"));
}

TEST_F(TrainingModeTest, BatchNormUsesAndAveragesTheBatchsStatistics) {
  for (const int opset : {12, 18}) {
    const std::string body = opset == 18 ? absl::StrCat("y, m, v = ", kBatchNorm) : R"(
        y, m, v, s, t = BatchNormalization<momentum=0.75, epsilon=0.0>(x, scale, bias, mean, var))";
    LARDER_ASSERT_OK_AND_ASSIGN(const TrainingGraphs graphs, Read(body, "m, y, v", opset));
    EXPECT_TRUE(graphs.uses_batch_statistics);
    EXPECT_FALSE(graphs.has_noise_key);
    EXPECT_THAT(graphs.running_statistics, ElementsAre("mean", "var"));
    // The means are 2 and 4, the variances 1 and 16, and the unbiased variances twice that.
    const Tensor x = Matrix({1, 0, 3, 8});
    EXPECT_EQ(Run(graphs.step, {x}), std::vector<Floats>({{-1, -4, 3, 2}, {3.5, 7}, {3.5, 20}}));
    EXPECT_EQ(Run(graphs.evaluation, {x}), std::vector<Floats>({{-2, -7, 0, -1}}));
    EXPECT_THAT(Run(graphs.step, {Matrix({1, 0})})[2], ElementsAre(4, 16));
  }
}

TEST_F(TrainingModeTest, ALayerThatIsAppliedTwiceIsUpdatedTwice) {
  LARDER_ASSERT_OK_AND_ASSIGN(
      const TrainingGraphs graphs,
      Read(absl::StrCat("a, m, v = ", kBatchNorm, " b, n, w = ", kBatchNorm, " y = Add(a, b)")));
  const std::vector<Floats> results = Run(graphs.step, {Matrix({1, 0, 3, 8})});
  EXPECT_THAT(results, ElementsAre(testing::_, ElementsAre(3.125, 6.25), ElementsAre(3.125, 23)));
}

TEST_F(TrainingModeTest, GradientsFlowThroughTheBatchsStatistics) {
  LARDER_ASSERT_OK_AND_ASSIGN(
      const TrainingGraphs graphs,
      Read(absl::StrCat("a, m, v = ", kBatchNorm, " y = Dropout(a, ratio, on)")));
  const Floats x = {0.5, -1, 2, 0.25, -0.75, 1.5, 1, 3};
  const Floats seed = {1, -2, 0.5, 3, -1, 0.25, 2, 1};
  constexpr float kStep = 0.01F;
  Floats slopes;
  for (size_t i = 0; i < x.size(); ++i) {
    const auto loss = [&](float change) {
      Floats moved = x;
      moved[i] += change;
      const Floats y = Run(graphs.step, {Matrix(moved), Key(5)})[0];
      return std::inner_product(y.begin(), y.end(), seed.begin(), 0.0F);
    };
    slopes.push_back((loss(kStep) - loss(-kStep)) / (2 * kStep));
  }
  EXPECT_THAT(Run(WithGradient(graphs.step), {Matrix(x), Key(5), Matrix(seed)})[1],
              Pointwise(FloatNear(2e-3), slopes));
}

}  // namespace
}  // namespace larder::graph
