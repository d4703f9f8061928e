// Which models may have their requests merged, and that those then answer as they do apart.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/random_graph.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kPositions =
    "s = Shape<end = 1>(x)  n = Squeeze(s)  r = Range(#0, n, #1)  u = Unsqueeze(r, #[1]) ";
constexpr std::string_view kOwnRow =
    "first = Gather<axis = 1>(ids, #[0])  at = Sub(first, #1)  both = Concat<axis = 1>(u, at) ";

std::string WithUsualInputs(std::string_view body) {
  return absl::StrCat("(float[N, 4] x, int64[N, S] ids) => (y) {", body, "}");
}

std::string DependenceOf(std::string_view text) {
  Trial trial(text);
  trial.AllowFallback();
  const auto model = trial.Load().value();
  for (const Way way : {Way::kCpu, Way::kSimUnoptimized})
    EXPECT_FALSE(trial.Load(way).value()->signature().independent_rows) << text;
  return model->RowDependence();
}

TEST(IndependentRows, AreProvedWhereverTheRowsMove) {
  for (const std::string& body : std::initializer_list<std::string>{
           "y = Softmax<axis = 1>(x)",
           "r = Gather($table[9, 4], ids)  y = ReduceMean<keepdims = 0>(r, #[1])",
           "best = ArgMax<axis = 1, keepdims = 0>(x)  y = Gather($table[9, 4], best)",
           R"(r = Gather($table[9, 4], ids)  s = Shape<start = 1>(ids)  f = Cast<to = 1>(s)
              y = Div(r, f))",
           "s = Shape<end = 1>(x)  y = ConstantOfShape(s)",
           // Steps first, as in PyTorch's attention.
           R"(t = Transpose(ids)  r = Gather($table[9, 4], t)  p = MatMul(r, $w[4, 3])
              b = Add(p, $bias[3])  y = ReduceMax<keepdims = 0>(b, #[0]))",
           R"(t = Transpose(ids)  later = Slice(t, #[1], #[9223372036854775807])
              r = Gather($table[9, 4], later)  y = ReduceSum<keepdims = 0>(r, #[0]))",
           // One tower for two inputs.
           R"(n = Neg(x)  c = Concat<axis = 0>(x, n)  p = MatMul(c, $w[4, 3])  r = Relu(p)
              a, b = Split<axis = 0, num_outputs = 2>(r)  y = Sub(a, b))",
           // The dynamo exporter takes the number of all elements for "up to the end".
           "n = Size(ids)  end = Unsqueeze(n, #[0])  y = Slice(ids, #[1], end, #[1])",
           // The length that the exporter saw is fixed in a shape.
           "s = Shape<end = 1>(x)  to = Concat<axis = 0>(s, #[3, 1])  y = Reshape(ids, to)",
           R"(s = Shape<end = 1>(x)  to = Concat<axis = 0>(#[3], s)  t = Transpose(ids)
              r = Reshape(t, to)  y = Transpose(r))",
           // x[arange(len(x)), at], where -1 is the row's own last.
           absl::StrCat(kPositions, kOwnRow, "y = GatherND(x, both)"),
           absl::StrCat(kPositions, kOwnRow,
                        "new = ReduceSum<keepdims = 0>(x, #[1])  y = ScatterND(x, both, new)"),
       }) {
    SCOPED_TRACE(body);
    Trial trial(WithUsualInputs(body));
    for (const Way way : {Way::kCpu, Way::kSimUnoptimized}) {
      LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load(way));
      EXPECT_TRUE(model->signature().independent_rows) << model->RowDependence();
    }
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors inputs, trial.MakeInputs({{"N", 12}, {"S", 3}}));
    LARDER_EXPECT_OK(trial.Compare(inputs));
    LARDER_EXPECT_OK(trial.CompareWithParts(inputs, {1, 5, 6}));
  }
}

TEST(IndependentRows, AreNotProvedWherePartsAnswerOtherwise) {
  for (const std::string& body : std::initializer_list<std::string>{
           "y = Softmax<axis = 0>(x)",
           "m = ReduceMean(x, #[0])  y = Sub(x, m)",
           "y = CumSum(x, #0)",
           "y = Slice(x, #[-1], #[-9223372036854775807], #[0], #[-1])",
           "n = Size(x)  f = Cast<to = 1>(n)  y = Div(x, f)",
           "t = Transpose(x)  y = Reshape(t, #[-1, 4])",
           "t = Transpose(x)  g = MatMul(t, x)  y = MatMul(x, g)",
           "c = Concat<axis = 0>(x, x)  y = Reshape(c, #[-1, 8])",
           "z = Min(ids, #0)  y = Gather(x, z)",
           "s = Shape(x)  f = Reshape(x, #[2, -1])  t = Transpose(f)  y = Reshape(t, s)",
           // Rows side by side meet rows that are stacked.
           R"(c = Concat<axis = 0>(x, x)  f = Reshape(x, #[-1, 2])  w = Tile(f, #[1, 2])
              a = Add(c, w)  y = Reshape(a, #[-1, 8]))",
           // Each bag takes ids from several rows.
           R"(t = Transpose(ids)  s = Shape(ids)  mixed = Reshape(t, s)
              r = Gather($table[9, 4], mixed)  y = ReduceSum<keepdims = 0>(r, #[1]))",
           absl::StrCat(kPositions, "y = Gather($table[20, 4], r)"),
           // x[arange(len(x)), at] as the legacy exporter writes it: -1 is the last of the row
           // before.
           absl::StrCat(kPositions,
                        "base = Mul(u, #4)  at = Sub(base, #1)  f = Reshape(x, #[-1]) "
                        "y = Gather(f, at)"),
       }) {
    SCOPED_TRACE(body);
    EXPECT_THAT(DependenceOf(WithUsualInputs(body)), HasSubstr("the rest of the batch"));
    Trial trial(WithUsualInputs(body));
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors inputs, trial.MakeInputs({{"N", 12}, {"S", 3}}));
    EXPECT_THAT(trial.CompareWithParts(inputs, {1, 5, 6}), StatusIs(absl::StatusCode::kInternal));
  }
}

TEST(IndependentRows, NeedRowsInEveryInputAndOutput) {
  for (const auto& [text, cause] : {
           std::pair("(float[3, 4] x) => (y) { y = Relu(x) }", "'x' has a fixed number of rows"),
           {"(float[N, N] x) => (y) { y = Relu(x) }", "'x' has an axis besides its rows"},
           {"(float[N, 4] x) => (y) { y = Transpose(x) }", "output 'y'"},
           {"(float[N, S] x) => (y) { y = Squeeze(x) }", "loses an axis if S is 1"},
           {"(float[N, 4] x) => (y) { y = Reshape(x, #[-1]) }", "output 'y'"},
           {"(float[N, 4] x) => (y, z) { y = Relu(x)  z = Relu($w[2]) }", "output 'z'"},
           {"(float[N, 4] x) => (y) { first = Gather(x, #2)  y = Add(x, first) }", "are refused"},
           {"(float[N, S] x) => (y) { t = Transpose(x)  y = Add(x, t) }", "are refused"},
           {R"((float[N, 4] x) => (y) { y = Pad<mode = "edge">(x, #[0, 1, 0, 1]) })",
            "ONNX Runtime"},
       }) {
    EXPECT_THAT(DependenceOf(text), HasSubstr(cause)) << text;
  }
}

TEST(IndependentRows, AreProvedOfInputsThatNameTheirRowsDifferently) {
  Trial trial("(float[N, 4] x, float[M, 4] z, float[K] unused) => (y) { y = Mul(x, z) }");
  EXPECT_TRUE(trial.Load().value()->signature().independent_rows);
}

TEST(IndependentRows, MakeAnExceptionOfOneRowThatASqueezeDrops) {
  Trial trial("(float[N, 1] x) => (y) { y = Squeeze(x) }");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
  EXPECT_TRUE(model->signature().independent_rows);
  EXPECT_TRUE(model->signature().squeezes_one_row);
}

TEST(SplittableRows, MayLieOnALaterAxisOrShareInputs) {
  Trial trial(R"((float[S, N] steps, float scale, float[N, 4] x, float[M, 4] items) => (y, z) {
      mean = ReduceMean<keepdims = 0>(steps, #[0])  y = Mul(mean, scale)
      z = Gemm<transB = 1>(x, items) })");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
  const Signature& signature = model->signature();
  EXPECT_TRUE(signature.independent_rows) << model->RowDependence();
  std::vector<int> row_axes;
  for (const TensorSpec& input : signature.inputs) row_axes.push_back(input.row_axis.value_or(-1));
  EXPECT_THAT(row_axes, testing::ElementsAre(1, -1, 0, -1));
}

TEST(IndependentRows, AreProvedThroughRowWiseOperatorsOfOnnxRuntime) {
  for (
      const char* body : {
          "y = Atan(x)",
          R"(r = Gather($table[9, 4], ids)  t = Transpose<perm = [0, 2, 1]>(r)
              y = ConvTranspose(t, $w[4, 2, 2]))",
          // The rows are folded into the steps, whose number ONNX Runtime's inference loses.
          R"(r = Gather($table[9, 4], ids)  f = Reshape(r, #[-1, 1, 4])  c = ConvTranspose(f, $w[1, 1, 1])
              s = Shape(r)  y = Reshape(c, s))",
          R"(t = Transpose(ids)  r = Gather($table[9, 4], t)
              n = Shape<end = 1>(x)  s = Concat<axis = 0>(#[1], n, #[2])  zero = ConstantOfShape(s)
              all, last = GRU<hidden_size = 2, clip = 9.0>(r, $w[1, 6, 4], $u[1, 6, 2], "", "", zero)
              y = Squeeze(last, #[0]))",
          R"(q = QuantizeLinear(x, #0.5)  w = QuantizeLinear($weights[4, 2], #0.5)
              zero = QuantizeLinear(#0.0, #0.5)
              y = QLinearMatMul(q, #0.5, zero, w, #0.5, zero, #0.25, zero))",
          "text = Cast<to = 8>(ids)  y = Cast<to = 1>(text)",
      }) {
    SCOPED_TRACE(body);
    Trial trial(WithUsualInputs(body));
    trial.AllowFallback();
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
    EXPECT_FALSE(model->FallbackOperators().empty());
    EXPECT_TRUE(model->signature().independent_rows) << model->RowDependence();
    LARDER_EXPECT_OK(
        trial.CompareWithParts(trial.MakeInputs({{"N", 12}, {"S", 3}}).value(), {1, 5, 6}));
  }
}

TEST(IndependentRows, AreNotProvedWhereOnnxRuntimeMixesThem) {
  for (
      const char* body : {
          R"(e = Exp(x)  w = QuantizeLinear($weights[4, 2], #0.125)
              y = com.microsoft.DynamicQuantizeMatMul(e, w, #0.125))",
          // The rows are the steps of one sequence.
          R"(r = Unsqueeze(x, #[1])  all = GRU<hidden_size = 2, clip = 9.0>(r, $w[1, 6, 4], $u[1, 6, 2])
              y = Reshape(all, #[-1, 2]))",
          R"(t = Transpose(x)  u = Unsqueeze(t, #[0])  c = ConvTranspose<pads = [1, 1]>(u, $w[4, 4, 3])
              back = Squeeze(c, #[0])  y = Transpose(back))",
      }) {
    SCOPED_TRACE(body);
    EXPECT_THAT(DependenceOf(WithUsualInputs(body)), HasSubstr("which ONNX Runtime runs"));
    Trial trial(WithUsualInputs(body));
    trial.AllowFallback();
    EXPECT_THAT(trial.CompareWithParts(trial.MakeInputs({{"N", 12}, {"S", 3}}).value(), {1, 5, 6}),
                StatusIs(absl::StatusCode::kInternal));
  }
}

// Whether the first row of each output keeps its bits when all other rows of the inputs change.
bool FirstRowIgnoresOthers(Trial& trial) {
  const Tensors inputs = trial.MakeInputs({{"S", 4}}).value();
  const Tensors before = trial.Run(inputs).value();
  for (const Tensor& input : inputs) {
    const Tensor others = input.Rows(1, input.shape()[0]);
    if (input.type() == DType::kFloat32) {
      for (float& x : others.values<float>()) x = x == 3 ? -3 : x + 1;
    } else {
      for (int64_t& id : others.values<int64_t>()) id = (id + 1) % 5;
    }
  }
  return std::ranges::equal(before, trial.Run(inputs).value(),
                            [](const Tensor& a, const Tensor& b) {
                              return a.Rows(0, 1).bytes() == b.Rows(0, 1).bytes();
                            });
}

// With 4 rows, other axes are as long as the batch.
TEST(SplittableRows, HoldOfEveryRandomGraphOfOneBatchSizeThatTheyAreProvedOf) {
  int proved = 0;
  int proved_of_any_size = 0;
  for (const uint32_t seed : Seeds(300)) {
    const std::string text = MakeRandomGraph(seed).text;
    Trial fixed(absl::StrReplaceAll(text, {{"[N,", "[4,"}}));
    const auto model = fixed.Load();
    if (!model.ok()) continue;
    proved_of_any_size += Trial(text).Load().value()->signature().independent_rows ? 1 : 0;
    const Signature& signature = (*model)->signature();
    // Another axis may pass for the rows, if the graph has moved them to the front.
    if (!signature.splittable_rows || !signature.outputs[0].axes[0].size.has_value() ||
        std::ranges::count(signature.inputs, 0, &TensorSpec::row_axis) < 3)
      continue;
    ++proved;
    EXPECT_TRUE(FirstRowIgnoresOthers(fixed)) << "seed " << seed << "\n" << text;
  }
  EXPECT_GT(proved_of_any_size, 30);
  EXPECT_GE(proved, proved_of_any_size * 9 / 10);
}

TEST(IndependentRows, HoldOfEveryRandomGraphThatTheyAreProvedOf) {
  const std::vector<uint32_t> seeds = Seeds(600);
  int proved = 0;
  int seemingly_independent = 0;
  for (const uint32_t seed : seeds) {
    const std::string text = MakeRandomGraph(seed).text;
    Trial trial(text);
    const Way way = seed % 2 == 0 ? Way::kCpu : Way::kCpuUnoptimized;
    LARDER_ASSERT_OK(trial.Load(way)) << "seed " << seed << "\n" << text;
    absl::Status verdict;
    for (size_t i = 0; i < kRandomGraphBatches.size() && verdict.ok(); ++i) {
      const int64_t rows = kRandomGraphBatches[i];
      if (rows < 2) continue;
      const Tensors inputs = trial.MakeInputs({{"N", rows}, {"S", kRandomGraphSteps[i]}}).value();
      verdict = trial.CompareWithParts(inputs, {1, rows / 2 + 1}, way);
    }
    seemingly_independent += verdict.ok() ? 1 : 0;
    if (!trial.Load(way).value()->signature().independent_rows) continue;
    ++proved;
    LARDER_EXPECT_OK(verdict) << "seed " << seed << "\n" << text;
  }
  RecordProperty("proved", proved);
  RecordProperty("seemingly_independent", seemingly_independent);
  EXPECT_GT(proved, std::ssize(seeds) / 8);
  EXPECT_GT(proved, seemingly_independent * 3 / 4);
}

}  // namespace
}  // namespace larder
