// Every rule of flow/graph/gradient against finite differences. A step of SGD at rate 1 moves each
// weight by its gradient, and the differences come from the ordinary inference path.

#include <algorithm>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/testing/status_matchers.h"
#include "flow/model/train/trainer_fixture.h"

namespace larder {
namespace {

// The body computes `y`, each element of which is a score.
constexpr char kModel[] = R"(<ir_version: 10, opset_import: ["" : 18, "com.microsoft" : 1]>
m (int64[I] ids, int64[B] offsets, int64[B, 2] grid, float[N, 3] x, float[U, 3] one_row) => (score)
  <int64[1] i0 = {0}, int64[1] i1 = {1}, int64[1] i2 = {2}, int64[1] back = {-1},
   int64[1] first = {-100}, int64[1] end = {100}, int64 s0 = {0}, int64 s1 = {1}, int64 s3 = {3},
   int64[2] row_shape = {1, 3}, int64[3] cube = {2, 3, 1}, int64[3] planes = {2, 3, 3},
   int64[3] picks = {2, 0, -1}, int64[2, 3] places = {2, 0, 2, 1, -3, 0}, int64[0] nothing = {},
   float zero = {0}, float low = {-0.735}, float high = {0.885}, float far = {200}> {
  BODY
  score = Reshape(y, back)
})";

// As the TorchScript exporter writes an EmbeddingBag. Its ids weigh v[id].
constexpr char kWeightedBags[] = R"(
  id_count = Shape(ids)
  bounds = Concat<axis=0>(offsets, id_count)
  ends = Slice(bounds, i1, longest, i0, i1)
  trips = Size(ends)
  yes = Cast<to=9>(s1)
  plain = Gather(t, ids)
  weights = Gather(v, ids)
  column = Unsqueeze(weights, i1)
  rows = Mul(plain, column)
  pooled = Loop(trips, yes) <body = bag (int64 n, bool go) => (bool more, row) {
    begin = Gather(bounds, n)
    last = Gather(ends, n)
    from = Unsqueeze(begin, i0)
    to = Unsqueeze(last, i0)
    own = Slice(rows, from, to, i0)
    row = POOL<keepdims=0>(own, i0)
    more = Cast<to=9>(yes)
  }>
  y = Tanh(pooled))";

// As the dynamo exporter writes one whose padding id is 3.
constexpr char kPaddedBags[] = R"(
  rows = Gather(t, ids)
  id_count = Shape(ids)
  count = Size(offsets)
  bounds = Concat<axis=0>(offsets, id_count)
  none = SequenceEmpty()
  any = Less(s0, count)
  all, done = Loop("", any, none, s0) <body = bag (int64 trip, bool go, seq(float) earlier, int64 n)
                                               => (bool more, results, next) {
    from = Gather(bounds, n)
    next = Add(n, s1)
    to = Gather(bounds, next)
    some = Less(from, to)
    stop, kept = Loop("", some, from, nothing) <body = scan (int64 step, bool on, int64 j,
                                                  int64[K] so_far) => (bool further, next_j, now) {
      id = Gather(ids, j)
      is_padding = Equal(id, s3)
      wanted = Not(is_padding)
      now = If(wanted) <
        then_branch = keep () => (longer) {
          position = Reshape(j, back)
          longer = Concat<axis=0>(so_far, position)
        },
        else_branch = skip () => (same) { same = Identity(so_far) }>
      next_j = Add(j, s1)
      further = Less(next_j, to)
    }>
    size = Size(kept)
    empty = Equal(size, s0)
    row = If(empty) <
      then_branch = hollow () => (zeros) { zeros = Expand(zero, row_shape) },
      else_branch = full () => (pooled) {
        own = Gather(rows, kept)
        pooled = POOL(own, i0)
      }>
    results = SequenceInsert(earlier, row)
    more = Less(next, count)
  }>
  y = ConcatFromSequence<axis=0>(all))";

std::vector<std::string> Bodies() {
  std::vector<std::string> bodies = {
      // Maps.
      "y = Sqrt(p)",
      "y = Log(p)",
      "y = Pow(p, a)",
      "y = Mod<fmod=1>(a, p)",
      "y = Clip(a, low, high)",
      "k = Less(a, zero)  y = Where(k, a, b)",
      "d = Cast<to=11>(a)  e = Mul(d, d)  y = Cast<to=1>(e)",
      "k = Sign(a)  y = Mul(k, a)",
      // The branch that is not taken overflows.
      "d = Mul(p, far)  e = Elu(d)  y = Div(e, far)",
      // Views.
      "d = Transpose(a)  y = Mul(d, m)",
      "d = Reshape(a, cube)  e = Expand(d, planes)  f = Transpose<perm=[2,0,1]>(e)  y = Mul(f, b)",
      "y = Slice(a, i1, i2, i1)",
      "y = Slice(t, i1, end, i0, i2)",
      "y = Slice(a, back, first, i1, back)",
      "d = Mul(x, c)  y = Slice(d, i1, end, i0)",
      "d = Concat<axis=1>(a, b, a)  y = Mul(d, d)",
      "d = Mul(x, c)  y = Concat<axis=0>(d, a)",
      "d = Mul(one_row, c)  y = Mul(d, x)",
      // Products.
      "y = MatMul(a, m)",
      "y = MatMul(x, c)",
      "y = Gemm<transA=1, alpha=0.5>(a, b, c)",
      "y = Gemm<transB=1>(x, a)",
      "d = Gather(t, grid)  e = Transpose<perm=[0,2,1]>(d)  y = MatMul(d, e)",
      "d = Gather(t, grid)  e = Unsqueeze(m, i0)  y = MatMul(d, e)",
      // Products with one left operand: an input, and rows that they read in several shapes.
      "d = MatMul(x, m)  e = Gemm<transB=1>(x, a)  y = Mul(d, e)",
      R"(r = Gather(t, ids)  d = Gemm<transB=1>(r, a)  e = MatMul(r, m)  f = Gemm<transB=1>(r, b)
         g = Mul(d, e)  h = Mul(g, f)  y = Concat<axis=1>(h, r))",
      R"(r = Gather(t, grid)  d = MatMul(r, m)  e = MatMul(r, c)  f = Flatten(r)  g = MatMul(f, v)
         h = Unsqueeze(e, i2)  k = Reshape(d, back)  l = Mul(d, h)  n = Reshape(l, back)
         y = Concat<axis=0>(k, n, g))",
      // ONNX Runtime's fused operators.
      R"(y = com.microsoft.FusedGemm<transB=1, activation="LeakyRelu", activation_alpha=0.2>(x, a))",
      "y = com.microsoft.FusedMatMul<transA=1, alpha=0.5>(a, b)",
      R"(d = Gather(t, grid)  w = Unsqueeze(a, i0)
         y = com.microsoft.FusedConv<pads=[1,1], activation="Tanh">(d, w))",
      "y = com.microsoft.BiasGelu(a, c)",
      "y = com.microsoft.FastGelu(a, c)",
      "y = com.microsoft.QuickGelu(a)",
      "y = SimplifiedLayerNormalization(a, c)",
      "y = com.microsoft.SkipLayerNormalization(a, b, c)",
      "y = com.microsoft.SkipSimplifiedLayerNormalization(a, b, c)",
      R"(y, k = com.microsoft.EmbedLayerNormalization(grid, "", t, a, "", c, c))",
      // Windows.
      R"(d = Gather(t, grid)  e = Transpose<perm=[0,2,1]>(d)  f = Transpose(m)
         w = Unsqueeze(f, i2)  y = Conv(e, w))",
      "d = Gather(t, grid)  w = Unsqueeze(a, i0)  y = Conv<pads=[2,1], strides=[2]>(d, w)",
      "d = Gather(t, grid)  w = Unsqueeze(a, i1)  y = Conv<pads=[1,1], group=2>(d, w)",
      "d = Gather(t, grid)  y = MaxPool<kernel_shape=[2]>(d)",
      "d = Gather(t, grid)  y = AveragePool<kernel_shape=[2], pads=[1,0]>(d)",
      // Lines.
      "y = ReduceProd(z, i1)",
      "y = ReduceL2(a, i1)",
      "y = Softmax(a)",
      "y = LogSoftmax<axis=0>(a)",
      "y = LayerNormalization(a, c, b)",
      "y = CumSum(a, s1)",
      "y, k = TopK(a, i2)",
      // Positions.
      "y = Gather<axis=1>(a, picks)",
      "d = Transpose(a)  y = Gather(d, picks)",
      "y = GatherElements<axis=1>(a, places)",
      "y = ScatterElements<axis=1, reduction=\"mul\">(a, places, z)",
      // Tables: alone, read twice, tied to a product, and read again by what their rows choose.
      "y = Gather(t, ids)",
      "d = Gather(t, ids)  e = Gather(t, picks)  f = Concat<axis=0>(d, e)  y = Mul(f, f)",
      "d = Gather(t, picks)  e = Concat<axis=1>(d, d)  y = Mul(e, e)",
      "d = Gather(t, ids)  y = Gemm<transB=1>(d, t)",
      "d = Gather(t, ids)  k = ArgMax<axis=1, keepdims=0>(d)  e = Gather(t, k)  y = Mul(d, e)",
  };
  for (const char* op :
       {"Neg", "Abs", "Relu", "Exp", "Sin", "Cos", "Tanh", "Erf", "Sigmoid", "Softplus"})
    bodies.push_back(absl::StrCat("y = ", op, "(a)"));
  for (const char* op : {"Add", "Sub", "Mul", "Div", "Min", "Max"})
    bodies.push_back(absl::StrCat("y = ", op, "(a, c)"));
  for (const char* op : {"Sum", "Mean", "Prod", "Min", "Max"})
    bodies.push_back(absl::StrCat("y = Reduce", op, "(a, i1)"));
  for (const char* op : {"none", "add", "mul", "min", "max"})
    bodies.push_back(
        absl::StrCat("y = ScatterElements<axis=1, reduction=\"", op, "\">(a, places, b)"));
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax"}) {
    const std::string padded = absl::StrReplaceAll(kPaddedBags, {{"POOL", op}});
    bodies.push_back(absl::StrCat("d = Gather(t, grid)  y = ", op, "(d, i1)"));
    bodies.push_back(absl::StrReplaceAll(kWeightedBags, {{"POOL", op}}));
    bodies.push_back(padded);
    bodies.push_back(absl::StrReplaceAll(padded, {{" y = ", " bags = "}}) +
                     " y = Gemm<transB=1>(bags, t)");
  }
  return bodies;
}

// No two are close, so that a small change turns no maximum around. Those of `p` are positive.
Initializers Weights() {
  std::vector<float> sizes(51);
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = 0.3F + 0.03F * static_cast<float>(i * 20 % 51);
  std::mt19937 random(1);
  Initializers weights = {{"z", Tensor::Of<float>({2, 3}, {0, 0.5, -0.7, 0, 0.9, 0})},
                          {"longest", Tensor::Of<int64_t>({1}, {INT64_MAX})}};
  const std::vector<std::pair<std::string, Shape>> shapes = {
      {"a", {2, 3}}, {"b", {2, 3}}, {"p", {2, 3}}, {"c", {3}},
      {"m", {3, 2}}, {"t", {6, 3}}, {"v", {6}}};
  for (const auto& [name, shape] : shapes) {
    weights[name] = Tensor::Allocate(DType::kFloat32, shape).value();
    for (float& number : weights[name].values<float>()) {
      number = name == "p" || random() % 2 == 0 ? sizes.back() : -sizes.back();
      sizes.pop_back();
    }
  }
  return weights;
}

// The first id is in no bag. The bags have a repeated id, no id, only padding, and two ids.
std::vector<Tensor> Inputs() {
  return {Tensor::Of<int64_t>({9}, {2, 1, 3, -1, 1, 3, 3, 0, 4}),
          Tensor::Of<int64_t>({4}, {1, 5, 5, 7}),
          Tensor::Of<int64_t>({4, 2}, {0, 1, 4, 4, -1, 2, 1, 5}),
          Tensor::Of<float>({2, 3}, {0.5, -1, 0.25, 1.5, 0.75, -0.5}),
          Tensor::Of<float>({1, 3}, {1, -0.5, 2})};
}

class GradientTest : public TrainerFixture {
 protected:
  std::vector<float> Scores(const std::string& path, const Initializers& changed) {
    return FloatsOf(runtime_->Load(path, {.weights = changed}).value()->Run(inputs_).value()[0]);
  }

  static double MeanLoss(Loss loss, const std::vector<float>& scores,
                         absl::Span<const float> labels) {
    double sum = 0;
    for (size_t i = 0; i < scores.size(); ++i) {
      const double score = scores[i];
      sum += loss == Loss::kMeanSquaredError
                 ? std::pow(score - labels[i], 2)
                 : -labels[i] * std::log(score) - (1 - labels[i]) * std::log(1 - score);
    }
    return sum / static_cast<double>(scores.size());
  }

  std::vector<double> Differences(const std::string& path, Loss loss, const std::string& name,
                                  const Tensor& labels) {
    constexpr float kStep = 0.004F;
    const Tensor weight = Weights().at(name);
    std::vector<double> slopes;
    for (float& number : weight.values<float>()) {
      const float center = number;
      const auto loss_at = [&](float value) {
        number = value;
        return MeanLoss(loss, Scores(path, {{name, weight}}), labels.values<float>());
      };
      slopes.push_back((loss_at(center + kStep) - loss_at(center - kStep)) / (2 * kStep));
      number = center;
    }
    return slopes;
  }

  void Check(const std::string& body, Loss loss) {
    SCOPED_TRACE(body);
    const std::string path = Write(absl::StrReplaceAll(kModel, {{"BODY", body}}), Weights());
    LARDER_ASSERT_OK(runtime_->Load(path, {.fallback = false}));
    const std::vector<float> scores = Scores(path, {});
    const Tensor labels = RandomFloats({std::ssize(scores)}, 1);
    for (float& label : labels.values<float>()) label -= 0.5F;

    std::vector<Initializers> results;
    std::vector<WeightReport> weights;
    for (const bool optimize : {true, false}) {
      const TrainerOptions options{
          .loss = loss, .optimizer = ps::Optimizer::Sgd(1), .load = {.optimize = optimize}};
      const auto trainer = Started(path, options, {.device = optimize ? "cpu" : "sim:0"});
      LARDER_ASSERT_OK_AND_ASSIGN(const double reported, trainer->Step({inputs_, labels}));
      EXPECT_NEAR(reported, MeanLoss(loss, scores, labels.values<float>()), 1e-5 * reported);
      results.push_back(Exported(*trainer));
      weights = trainer->weights();
    }
    const Initializers before = Weights();
    for (const WeightReport& weight : weights) {
      ASSERT_EQ(weight.trains(), before.contains(weight.name)) << weight.name;
      if (!weight.trains()) continue;
      const std::vector<double> slopes = Differences(path, loss, weight.name, labels);
      const double largest =
          std::abs(std::ranges::max(slopes, {}, [](double x) { return std::abs(x); }));
      ASSERT_GT(largest, 1e-3) << weight.name;
      for (const Initializers& after : results) {
        for (size_t i = 0; i < slopes.size(); ++i) {
          EXPECT_NEAR(FloatsOf(before.at(weight.name))[i] - FloatsOf(after.at(weight.name))[i],
                      slopes[i], 2e-3 * largest)
              << weight.name << "[" << i << "]";
        }
      }
    }
  }

  const std::unique_ptr<Runtime> runtime_ = NewRuntime();
  const std::vector<Tensor> inputs_ = Inputs();
};

TEST_F(GradientTest, EveryRuleMatchesFiniteDifferences) {
  for (const std::string& body : Bodies()) Check(body, Loss::kMeanSquaredError);
}

TEST_F(GradientTest, CrossEntropyMatchesThemFromLogitsAndFromProbabilities) {
  Check("d = Mul(a, c)  y = Sigmoid(d)", Loss::kBinaryCrossEntropy);
  Check("y = Softmax(a)", Loss::kBinaryCrossEntropy);
}

}  // namespace
}  // namespace larder
