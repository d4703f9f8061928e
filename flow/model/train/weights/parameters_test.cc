// Which weights train.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "flow/model/train/trainer_fixture.h"
#include "flow/testing/link.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

Tensor Vector(const std::vector<float>& values) {
  return Tensor::Of<float>({std::ssize(values)}, values);
}

class ParametersTest : public TrainerFixture {
 protected:
  // "name" for a weight that trains, and "name: why" for one that does not.
  absl::StatusOr<std::vector<std::string>> Listed(const std::string& path,
                                                  std::vector<std::string> trainable = {}) {
    TrainerOptions options = LeastSquares(ps::Optimizer::Sgd(0.1));
    options.trainable = std::move(trainable);
    LARDER_ASSIGN_OR_RETURN(const auto trainer, Create(path, options));
    std::vector<std::string> lines;
    for (const WeightReport& weight : trainer->weights()) {
      lines.push_back(absl::StrCat(weight.name, weight.trains() ? "" : ": ", weight.frozen_because,
                                   weight.copy_of.empty() ? "" : " < ", weight.copy_of));
    }
    return lines;
  }

  std::string WriteMixed() const {
    return Write(R"(
        m (int64[N] ids) => (float[N] score) <float half = {0.5}, float two = {2}> {
          rows = Gather(table, ids)
          normal = BatchNormalization(rows, scale, shift, mean, variance)
          masked = Mul(normal, mask)
          table_of_sines = Constant<value = float[4] {0.1, 0.2, 0.3, 0.4}>()
          shifted = Add(masked, table_of_sines)
          squares = Pow(shifted, two)
          halves = Mul(squares, half)
          product = MatMul(halves, head)
          score = Add(product, head_offset)
        })",
                 {{"table", RandomFloats({5, 4}, 1)},
                  {"scale", RandomFloats({4}, 2)},
                  {"shift", RandomFloats({4}, 3)},
                  {"mean", RandomFloats({4}, 4)},
                  {"variance", RandomFloats({4}, 5)},
                  {"mask", Vector({1, 0, 1, 1})},
                  {"head", RandomFloats({4}, 6)},
                  {"head_offset", Vector({0})}});
  }
};

TEST_F(ParametersTest, StatisticsMasksAndConstantsStay) {
  EXPECT_THAT(Listed(WriteMixed()),
              IsOkAndHolds(ElementsAre("half: a constant", "head", "head_offset", "mask: a mask",
                                       "mean: a batch norm's statistic", "scale", "shift", "table",
                                       "table_of_sines: a constant", "two: a constant",
                                       "variance: a batch norm's statistic")));
}

TEST_F(ParametersTest, NewScalarsOfConvolutionsFusedLayersAndModulesTrain) {
  const std::string path = Write(
      R"(m (float[N, 1, 1] x) => (y) {
           features = Conv(x, filter, lift)
           rows = Flatten(features)
           hidden = com.microsoft.FusedGemm<activation = "Tanh">(rows, matrix, offset)
           halves = Mul(hidden, half)
           y = Add(halves, "model.b")
         })",
      {{"filter", Tensor::Of<float>({1, 1, 1}, {0.3})},
       {"lift", Vector({0})},
       {"matrix", Tensor::Of<float>({1, 1}, {0.7})},
       {"offset", Vector({0})},
       {"half", Vector({0.5})},
       {"model.b", Vector({0})}});
  EXPECT_THAT(Listed(path), IsOkAndHolds(ElementsAre("filter", "half: a constant", "lift", "matrix",
                                                     "model.b", "offset")));
}

TEST_F(ParametersTest, AWeightThatIsRepeatedForEachRowOfTheBatchStaysUnlessARunTrainedIt) {
  const std::string path = Write(
      R"(m (int64[2] ids) => (y) {
           rows = Gather(table, ids)
           placed = Add(rows, places)
           y = MatMul(placed, head)
         })",
      {{"table", RandomFloats({5, 2}, 1)},
       {"places", Tensor::Of<float>({2, 2}, {0.3, 0.4, 0.3, 0.4})},
       {"head", RandomFloats({2}, 2)}});
  EXPECT_THAT(Listed(path),
              IsOkAndHolds(Contains("places: the exporter repeated it for each row of a batch")));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto resumed,
                              Create(path, {.resumed_weights = {{.name = "places"}}}));
  EXPECT_TRUE(resumed->weights()[1].trains());
}

TEST_F(ParametersTest, PatternsChooseAmongParametersAndNamesAmongAll) {
  const std::string path = WriteMixed();
  EXPECT_THAT(Listed(path, {"h*", "mask"}),
              IsOkAndHolds(IsSupersetOf(
                  {"half: a constant", "head", "head_offset", "mask", "table: not chosen"})));
  EXPECT_THAT(Listed(path, {"-t*"}), IsOkAndHolds(IsSupersetOf({"table: not chosen", "scale"})));
  const auto refused = [](const char* why) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(why));
  };
  EXPECT_THAT(Listed(path, {"tabel"}), refused("'tabel', which matches no parameter"));
  EXPECT_THAT(Listed(path, {"two"}), refused("'two' cannot be trained: its value steers"));
  EXPECT_THAT(Listed(path, {"-*"}), refused("there is no weight to train"));
}

TEST_F(ParametersTest, OnlyTheChosenWeightsChange) {
  const std::string path = WriteMixed();
  for (const char* chosen : {"table", "head", "table_of_sines"}) {
    TrainerOptions options = LeastSquares(ps::Optimizer::Adam(0.1));
    options.trainable = {chosen};
    const auto trainer = Started(path, options);
    LARDER_ASSERT_OK(trainer->Step({{RandomIds({3}, 5, 1)}, RandomFloats({3}, 2)}));
    LARDER_ASSERT_OK(trainer->Checkpoint(""));
    auto after = BitsOf(Exported(*trainer));
    for (const auto& [name, bits] : BitsOf(ReadWeights(path)))
      EXPECT_EQ(after[name] != bits, name == chosen) << name;
  }
}

TEST_F(ParametersTest, EachUseOfAMergedFreshParameterGetsItsOwnCopy) {
  const std::string path = Write(
      R"(
      m (float[N, 3] x) => (float[N] score) {
        variance = Identity(ones)
        first = LayerNormalization(x, ones, zeros)
        bent = Tanh(first)
        second = LayerNormalization(bent, ones, zeros)
        third = BatchNormalization(second, ones, zeros, zeros, variance)
        score = MatMul(third, head)
      })",
      {{"ones", Vector({1, 1, 1})}, {"zeros", Vector({0, 0, 0})}, {"head", Vector({1, -2, 0.5})}});
  EXPECT_THAT(Listed(path),
              IsOkAndHolds(ElementsAre("head", "ones", "ones.use2 < ones", "ones.use3 < ones",

                                       "variance: a batch norm's statistic < ones", "zeros",
                                       "zeros.use2 < zeros", "zeros.use3 < zeros",
                                       "zeros.use4: a batch norm's statistic < zeros")));
  const auto trainer = Started(path, LeastSquares(ps::Optimizer::Sgd(0.1)));
  const std::vector<Tensor> inputs = {RandomFloats({4, 3}, 3)};
  const Examples examples{inputs, RandomFloats({4}, 4)};
  LARDER_ASSERT_OK(trainer->Step(examples));
  Initializers after = Exported(*trainer);
  EXPECT_THAT(FloatsOf(after["variance"]), ElementsAre(1, 1, 1));
  EXPECT_NE(FloatsOf(after["ones"]), FloatsOf(after["ones.use2"]));
  EXPECT_THAT(FloatsOf(LoadAfresh(result_)->Run(inputs).value()[0]),
              ::testing::Pointwise(::testing::FloatNear(1e-5),
                                   FloatsOf(trainer->Evaluate(examples).value().scores)));
}

TEST_F(ParametersTest, ALoneNumberThatIsReadTwiceStaysOne) {
  const std::string path =
      Write("m (float[N] x) => (y) { a = Add(x, bias) b = Tanh(a) y = Add(b, bias) }",
            {{"bias", Vector({0.37F})}});
  EXPECT_THAT(Listed(path), IsOkAndHolds(ElementsAre("bias")));
}

TEST_F(ParametersTest, APaddingRowStays) {
  const std::string path = Write("m (int64[N] ids) => (float[N, 1] y) { y = Gather(table, ids) }",
                                 {{"table", Tensor::Of<float>({3, 1}, {0, 2, 4})}});
  const auto after_a_step = [&](std::optional<std::map<std::string, int64_t>> padding_rows) {
    TrainerOptions options = LeastSquares(ps::Optimizer::Sgd(1.5));
    options.padding_rows = std::move(padding_rows);
    const auto trainer = Started(path, options);
    LARDER_EXPECT_OK(trainer->Step({{Tensor::Of<int64_t>({3}, {-3, 1, 2})}, Vector({1, 1, 1})}));
    return FloatsOf(Exported(*trainer)["table"]);
  };
  EXPECT_THAT(after_a_step(std::nullopt), ElementsAre(0, 1, 1));
  EXPECT_THAT(after_a_step(std::map<std::string, int64_t>()), ElementsAre(1, 1, 1));
  EXPECT_THAT(after_a_step({{{"table", 2}}}), ElementsAre(1, 1, 4));
  EXPECT_THAT(Create(path, {.padding_rows = {{{"table", 3}}}}),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("padding row 3 of 'table'")));
}

TEST_F(ParametersTest, APaddingRowIsALoneRowOfZerosAnywhere) {
  // Several blocks of a scan.
  constexpr int64_t kRows = 300'000;
  constexpr int64_t kNone = -1;
  const auto padding_of =
      [&](const std::vector<std::pair<int64_t, int64_t>>& zero_ranges) -> absl::StatusOr<int64_t> {
    const Tensor table = RandomFloats({kRows, 4}, 1);
    table.values<float>()[4 * 100] = 0;
    for (const auto& [begin, end] : zero_ranges)
      std::ranges::fill(table.Rows(begin, end).values<float>(), -0.0F);
    const std::string path =
        Write("m (int64[N] ids) => (y) { rows = Gather(table, ids) y = MatMul(rows, head) }",
              {{"table", table}, {"head", RandomFloats({4}, 2)}});
    LARDER_ASSIGN_OR_RETURN(const auto trainer, Create(path, {}));
    return trainer->weights().back().padding_row.value_or(kNone);
  };
  EXPECT_THAT(padding_of({{20, 21}}), IsOkAndHolds(20));
  EXPECT_THAT(padding_of({{kRows - 1, kRows}}), IsOkAndHolds(kRows - 1));
  EXPECT_THAT(padding_of({{kRows - 20, kRows - 19}, {kRows - 16, kRows}}),
              IsOkAndHolds(kRows - 20));
  EXPECT_THAT(padding_of({}), IsOkAndHolds(kNone));
  EXPECT_THAT(padding_of({{0, kRows}}), IsOkAndHolds(kNone));
  // So many are what training has left of a table that started from zeros.
  EXPECT_THAT(padding_of({{0, 10}, {30, 40}}), IsOkAndHolds(kNone));
  EXPECT_THAT(padding_of({{0, 1}, {30, 40}, {50, 60}}), IsOkAndHolds(0));
  EXPECT_THAT(padding_of({{30, 40}, {50, 60}, {kRows - 1, kRows}}), IsOkAndHolds(kRows - 1));
  const auto unsure = [](const char* rows) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(rows));
  };
  EXPECT_THAT(padding_of({{0, 2}}), unsure("rows 0, 1 of"));
  EXPECT_THAT(padding_of({{0, 1}, {20, 21}}), unsure("rows 0, 20 of"));
  EXPECT_THAT(padding_of({{20, 21}, {200'000, 200'001}}), unsure("rows 20, 200000 of"));
}

TEST_F(ParametersTest, AFewRowsOfZerosNeedAChoiceThatCoversEveryTable) {
  const std::string path =
      Write("m (int64[N] ids) => (y) { x = Gather(a, ids) z = Gather(b, ids) y = Add(x, z) }",
            {{"a", Tensor::Of<float>({4, 1}, {0, 0, 4, 5})},
             {"b", Tensor::Of<float>({4, 1}, {2, 3, 0, 5})}});
  EXPECT_THAT(Listed(path), StatusIs(absl::StatusCode::kInvalidArgument,
                                     AllOf(HasSubstr("rows 0, 1 of table 'a' are zero"),
                                           HasSubstr("--padding_rows=a=0,b=2"))));
  LARDER_EXPECT_OK(Create(path, {.padding_rows = {{{"a", 1}, {"b", 2}}}}));
  LARDER_EXPECT_OK(Create(path, {.resumed_weights = {{.name = "a"}, {.name = "b"}}}));
  folder_.Write("larder.txtpb", "table { name: 'a' unknown_ids: ROW substitute_id: 0 }");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto trainer, Create(path, {}));
  EXPECT_EQ(trainer->weights().front().padding_row, 1);
}

TEST_F(ParametersTest, APaddingRowInTheMiddleStaysAndATableOfZerosLearns) {
  const std::string path = Write(
      "m (int64[N] ids) => (y) { a = Gather(table, ids) b = Gather(fresh, ids) y = Add(a, b) }",
      {{"table", Tensor::Of<float>({3, 1}, {2, 0, 4})},
       {"fresh", Tensor::Of<float>({3, 1}, {0, 0, 0})}});
  const auto trainer = Started(path, LeastSquares(ps::Optimizer::Sgd(1.5)));
  LARDER_ASSERT_OK(trainer->Step({{Tensor::Of<int64_t>({3}, {0, 1, 2})}, Vector({1, 1, 1})}));
  Initializers after = Exported(*trainer);
  EXPECT_THAT(FloatsOf(after["table"]), ElementsAre(1, 0, 1));
  EXPECT_THAT(FloatsOf(after["fresh"]), ElementsAre(-1, 1, -3));
}

TEST_F(ParametersTest, WeightsThatOnlyNormalizeInputsStay) {
  // Each case computes `z` from `x`, and lists the weights that stay. A letter's name says nothing.
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"c = Sub(x, a) z = Div(c, b)", "a b"},
      {"c = Sub(x, a) z = Mul(b, c)", "a b"},
      {"p = Add(x, one) l = Log(p) c = Sub(l, a) v = Add(b, one) s = Sqrt(v) z = Div(c, s)", "a b"},
      {"c = Sub(x, a) range = Sub(b, a) z = Div(c, range)", "a b"},
      {"s = Sqrt(b) r = Reciprocal(s) z = Mul(x, r)", "b"},
      {"n = IsNaN(x) f = Where(n, a, x) c = Sub(f, a) z = Div(c, b)", "a b"},
      {"l = Log(b) z = Div(x, l)", "b"},
      {"low = Max(x, a) z = Min(low, b)", "a b"},
      {"s = Mul(x, inv_std) z = Add(s, a)", "inv_std"},
      // A statistic's name counts whatever its shape and the operators on its way.
      {"u = Unsqueeze(x, last) c = Sub(u, mean) n = Div(c, b) z = ReduceSum<keepdims = 0>(n, last)",
       "b mean"},
      {"u = Unsqueeze(x, last) n = Mul(u, inv_stds) z = ReduceSum<keepdims = 0>(n, last)",
       "inv_stds"},
      {"p = Abs(mean) l = Log(p) z = Sub(l, x)", "mean"},
      {"e = Exp(log_std) z = Div(x, e)", "log_std"},
      {"n = IsNaN(x) z = Where(n, mean, x)", "mean"},
      {"s = Mul(x, scale_) z = Add(s, min_)", "min_ scale_"},
      {"c = Sub(x, mean) e = Exp(log_std) z = Mul(c, e)", "log_std mean"},
      {"i = ArgMax<axis = 1, keepdims = 0>(x) r = Gather(inv_stds, i) z = Div(x, r)", "inv_stds"},
      // But a variational model's weights learn.
      {"e = Exp(log_std) s = Mul(e, x) z = Add(mean, s)", ""},
      {"l = MatMul(x, matrix) c = Sub(l, mean) e = Exp(log_std) z = Div(c, e)", ""},
      {"i = ArgMax<axis = 1, keepdims = 0>(x) r = Gather(inv_stds, i) z = Mul(x, r)", ""},
      {"z = MatMul(x, inv_stds)", ""},
      // A layer's scale and bias learn, in each spelling of a normalisation.
      {"c = Sub(x, a) n = Div(c, b) s = Mul(n, g) z = Add(s, h)", "a b"},
      {"c = Sub(x, a) s = Mul(g, c) n = Div(s, b) z = Add(n, h)", "a b"},
      {"c = Sub(x, a) k = Div(g, b) s = Mul(c, k) z = Add(s, h)", "a b"},
      {"m = ReduceMean(x, last) c = Sub(x, m) s = Mul(c, g) z = Add(s, h)", ""},
      {"z = LayerNormalization(x, g, h)", ""},
      {"s = Mul(x, g) z = Add(s, h)", ""},
      {"e = Exp(g) z = Div(x, e)", ""},
      // So does whatever comes after a layer, or has another use as well.
      {"l = Gemm(x, matrix, h) c = Sub(l, a) z = Div(c, b)", ""},
      {"c = Sub(x, a) l = MatMul(c, matrix) z = Add(l, a)", ""},
      {"u = Unsqueeze(x, last) d = Sub(u, a) t = Tanh(d) z = ReduceSum<keepdims = 0>(t, last)", ""},
      {"z = Sub(x, first_bias)", ""}};
  Initializers weights = {{"matrix", RandomFloats({3, 3}, 1)},
                          {"inv_stds", RandomFloats({3, 3}, 2)}};
  for (const char* const name :
       {"a", "b", "g", "h", "head", "inv_std", "first_bias", "mean", "log_std", "scale_", "min_"})
    weights[name] = RandomFloats({3}, weights.size() + 1);
  for (const auto& [nodes, expected] : cases) {
    const std::string path =
        Write(absl::StrCat("m (float[N, 3] x) => (y) <float one = {1}, int64[1] last = {-1}> {",
                           nodes, " y = MatMul(z, head) }"),
              weights);
    LARDER_ASSERT_OK_AND_ASSIGN(const auto trainer, Create(path, {}));
    std::vector<std::string> frozen;
    for (const WeightReport& weight : trainer->weights()) {
      if (weight.trains() || weight.name == "one") continue;
      EXPECT_EQ(weight.frozen_because, "it normalises an input") << nodes;
      frozen.push_back(weight.name);
    }
    EXPECT_EQ(absl::StrJoin(frozen, " "), expected) << nodes;
  }
}

TEST_F(ParametersTest, AResumedRunKeepsTheFirstRunsChoices) {
  const std::string path = Write(
      R"(m (int64[N] ids, float[N, 1] x) => (y) {
           rows = Gather(table, ids)
           scaled = Div(x, spread)
           y = Add(rows, scaled)
         })",
      {{"table", Tensor::Of<float>({3, 1}, {2, 0, 4})}, {"spread", Tensor::Of<float>({1}, {3})}});
  EXPECT_THAT(Listed(path, {"*", "spread"}), IsOkAndHolds(ElementsAre("spread", "table")));
  LARDER_ASSERT_OK_AND_ASSIGN(
      const auto trainer, Create(path, {.resumed_weights = {{.name = "table", .padding_row = 2}}}));
  EXPECT_FALSE(trainer->weights().front().trains());
  EXPECT_EQ(trainer->weights().back().padding_row, 2);
}

TEST_F(ParametersTest, ATableAndItsTransposedCopyDoNotTrainApartUnasked) {
  const std::string path = Write(
      R"(m (int64[N] ids) => (y) {
           rows = Gather(table, ids)
           logits = MatMul(rows, turned)
           y = MatMul(logits, head)
         })",
      {{"table", Tensor::Of<float>({3, 2}, {1, 2, 3, 4, 5, 6})},
       {"turned", Tensor::Of<float>({2, 3}, {1, 3, 5, 2, 4, 6})},
       {"head", RandomFloats({3}, 1)}});
  EXPECT_THAT(Listed(path), StatusIs(absl::StatusCode::kInvalidArgument,
                                     HasSubstr("'turned' is a transposed copy of table 'table'")));
  EXPECT_THAT(Listed(path, {"-turned"}), IsOkAndHolds(Contains("table")));
  EXPECT_THAT(Listed(path, {"*", "turned"}), IsOkAndHolds(ElementsAre("head", "table", "turned")));
}

TEST_F(ParametersTest, TheConfigBehindALinkAppliesAndIsNotWrittenOver) {
  Write("m (int64[N] ids) => (y) { y = Gather(table, ids) }", {{"table", RandomFloats({3, 1}, 1)}});
  folder_.Write("larder.txtpb", "table { name: 'table' unknown_ids: ZEROS }");
  const auto trainer = Started(Link(folder_, "links/current.onnx", "../model.onnx"),
                               LeastSquares(ps::Optimizer::Sgd(1)));
  EXPECT_THAT(trainer->Step({{Tensor::Of<int64_t>({1}, {99})}, Vector({2})}), IsOkAndHolds(4));
  EXPECT_THAT(trainer->Export(result_), StatusIs(absl::StatusCode::kInvalidArgument,
                                                 HasSubstr("is the config of the model")));
}

TEST_F(ParametersTest, AnOperatorWithoutAGradientIsRefusedByName) {
  const auto with = [&](const char* node) {
    return Write(absl::StrCat("m (int64[N] ids) => (float[N] y) { rows = Gather(table, ids) ", node,
                              " y = MatMul(odd, head) }"),
                 {{"table", RandomFloats({5, 4}, 1)}, {"head", RandomFloats({4}, 2)}});
  };
  const auto refused = [](const char* what) {
    return StatusIs(absl::StatusCode::kUnimplemented,
                    AllOf(HasSubstr(what), HasSubstr("no gradient")));
  };
  EXPECT_THAT(Listed(with("odd = Atan(rows)")), refused("Atan"));
  EXPECT_THAT(Listed(with("big = Less(rows, head)  odd = Cast<to=1>(big)")), refused("Less node"));
  EXPECT_THAT(Listed(with("odd = Floor(rows)")),
              refused("Floor node 'odd' has no gradient, so 'table'"));
  EXPECT_THAT(Listed(with("odd = Floor(rows)"), {"-table"}), IsOkAndHolds(Contains("head")));
}

TEST_F(ParametersTest, ARecurrentLayerIsRefusedByNameUnlessOnlyLaterWeightsTrain) {
  const std::string path = Write(R"(
      m (int64[N, 3] ids) => (float[N] y) <int64[1] flat = {-1}> {
        rows = Gather(table, ids)
        steps = Transpose<perm = [1, 0, 2]>(rows)
        all, last = GRU<hidden_size = 2>(steps, w, r)
        scores = MatMul(last, head)
        y = Reshape(scores, flat)
      })",
                                 {{"table", RandomFloats({5, 4}, 1)},
                                  {"w", RandomFloats({1, 6, 4}, 2)},
                                  {"r", RandomFloats({1, 6, 2}, 3)},
                                  {"head", RandomFloats({2}, 4)}});
  EXPECT_THAT(Listed(path),
              StatusIs(absl::StatusCode::kUnimplemented,
                       AllOf(HasSubstr("GRU node 'all'"), HasSubstr("larder.torch"))));
  EXPECT_THAT(Listed(path, {"head"}), IsOkAndHolds(Contains("head")));
}

TEST_F(ParametersTest, AModelNeedsOneScoreForEachRow) {
  const Initializers weights = {{"table", RandomFloats({5, 4}, 1)}};
  EXPECT_THAT(Listed(Write("m (int64[N] ids) => (y) { y = Gather(table, ids) }", weights)),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("'y' float32[N, 4]")));
  EXPECT_THAT(
      Listed(Write("m (int64[N] ids) => (y, z) { y = Gather(table, ids) z = Neg(y) }", weights)),
      StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("1 task does not fit")));
}

}  // namespace
}  // namespace larder
