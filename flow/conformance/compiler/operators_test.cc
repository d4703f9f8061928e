// Operators and forms that random graphs do not reach, against ONNX Runtime or plain arithmetic.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::ElementsAreArray;
using ::testing::HasSubstr;
using Limits = std::numeric_limits<int64_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

Trial InOpset(int opset, std::string_view graph) {
  return Trial(absl::StrCat("<ir_version: 10, opset_import: [\"\" : ", opset, "]> g ", graph));
}

// The body computes y.
void ExpectAgreement(std::string_view inputs, std::string_view body) {
  const std::string text = absl::StrCat("(", inputs, ") => (y) {", body, "}");
  Trial trial(text);
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 6}})) << text;
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 1}, {"S", 5}})) << text;
}

TEST(OperatorsTest, Activations) {
  for (const char* op : {"Celu<alpha=2.0>", "Elu", "Gelu", "Gelu<approximate=\"tanh\">",
                         "HardSwish", "LeakyRelu<alpha=0.3>", "LogSoftmax<axis=0>", "Mish", "Selu",
                         "Softplus", "ThresholdedRelu"}) {
    ExpectAgreement("float[N, S] x", absl::StrCat("y = ", op, "(x)"));
  }
  ExpectAgreement("float[N, 2, S] x", "y = PRelu(x, $slope[2,1])");
  ExpectAgreement("float[N, S] x", "y = Clip(x, #-1.0, #2.0)");
}

TEST(OperatorsTest, ClipStopsInfinityWhereItHasNoBoundAndIgnoresABoundOfNaN) {
  const Tensor x = Floats({kInfinity, -kInfinity, kNaN, 1});
  LARDER_EXPECT_OK(InOpset(7, "(float[N] x) => (y) { y = Clip<min=0.0>(x) }").Compare({x}));
  for (const char* call : {"Clip(x)", "Clip(x, bound)", R"(Clip(x, "", bound))"}) {
    Trial trial(absl::StrCat("(float[N] x, float bound) => (y) { y = ", call, " }"));
    for (const float bound : {0.0F, kNaN})
      LARDER_EXPECT_OK(trial.Compare({x, Tensor::Of<float>({}, {bound})})) << call << bound;
  }
}

TEST(OperatorsTest, DropoutHasTheMaskOfItsOpset) {
  for (const int opset : {7, 10, 12}) {
    LARDER_EXPECT_OK(
        InOpset(opset, "(float[N] x) => (y, mask) { y, mask = Dropout(x) }").CompareAt({{"N", 3}}))
        << opset;
  }
}

// The pinned ONNX Runtime does not read these opsets, so the values follow the specification.
TEST(OperatorsTest, TakeWhatOpsets28And29Add) {
  const auto run = [](std::string_view graph, const Tensors& inputs) {
    return InOpset(29, graph).Run(inputs).value()[0];
  };
  EXPECT_THAT(run("(float[N] a, float[N] b) => (y) { y = Mod(a, b) }",
                  {Floats({5.5, -5.5, 5.5, -4}), Floats({2, 2, -2, 2})})
                  .values<float>(),
              ElementsAreArray({1.5, 0.5, -0.5, 0.0}));
  EXPECT_THAT(run(R"((int64[N] a, int64[N] b) => (y) { y = BitShift<direction="RIGHT">(a, b) })",
                  {Integers({-5, 5, -5, 5, Limits::min(), -5}), Integers({1, 1, 64, -1, 63, -1})})
                  .values<int64_t>(),
              ElementsAreArray({-3, 2, -1, 0, -1, -1}));
  const Tensor product =
      run("(float[N, 2, 1] a, float[2, 1] b) => (y) { y = Gemm<transA=1>(a, b) }",
          {Tensor::Of<float>({2, 2, 1}, {1, 2, 3, 4}), Tensor::Of<float>({2, 1}, {10, 1})});
  EXPECT_EQ(product.shape(), (Shape{2, 1, 1}));
  EXPECT_THAT(product.values<float>(), ElementsAreArray({12, 34}));
}

TEST(OperatorsTest, FallBackInOpsetsThatOnnxRuntimeDoesNotRead) {
  for (const int opset : {26, 27, 28, 29}) {
    Trial trial = InOpset(opset, "(float[N] x) => (y) { n = Neg(x)  y = Atan(n) }");
    trial.AllowFallback();
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors outputs, trial.Run({Floats({-1})}));
    EXPECT_FLOAT_EQ(outputs[0].values<float>()[0], std::atan(1.0F));
    EXPECT_THAT(trial.Load().value()->FallbackOperators(), ElementsAreArray({"Atan"}));
  }
  Trial newer = InOpset(26, "(float[N] x) => (y) { y = CumProd(x, #0) }");
  newer.AllowFallback();
  EXPECT_THAT(newer.Load().status().message(), HasSubstr("CumProd"));
}

TEST(OperatorsTest, NormalizationsAndReductions) {
  ExpectAgreement("float[N, 4] x", R"(
      variance = Abs($v[4])
      y = BatchNormalization<epsilon=0.5>(x, $scale[4], $bias[4], $mean[4], variance))");
  ExpectAgreement("float[N, S, 4] x", "y = RMSNormalization(x, $scale[4])");
  ExpectAgreement("float[N, 2, 4] x", "y = LayerNormalization<axis=1>(x, $scale[2,4], $bias[2,4])");
  for (const char* op : {"L1", "L2", "LogSumExp", "Prod", "SumSquare"}) {
    ExpectAgreement("float[N, 2, S] x", absl::StrCat("y = Reduce", op, "(x, #[0,-1])"));
  }
  ExpectAgreement("float[N, S] x", "y = ArgMax<axis=1, select_last_index=1>(x)");
  ExpectAgreement("int32[N, S] x", "y = ArgMin<keepdims=0>(x)");
}

TEST(OperatorsTest, SlicesOfSlicesHaveOpenEnds) {
  for (const char* first : {"#[0], #[-1]", "#[-4], #[3]", "#[1], #[9223372036854775807]"}) {
    for (const char* second : {"#[-1], #[-9223372036854775808], #[1], #[-1]",
                               "#[9223372036854775807], #[-9223372036854775807], #[1], #[-2]",
                               "#[-9223372036854775808], #[9223372036854775807], #[1]"}) {
      ExpectAgreement("float[N, S] x",
                      absl::StrCat("a = Slice(x, ", first, ", #[1]) y = Slice(a, ", second, ")"));
    }
  }
}

TEST(OperatorsTest, AShapeMayHaveALongFormula) {
  ExpectAgreement("float[N, S] x", R"(
      a = Slice(x, #[-5], #[5], #[1])
      b = Slice(a, #[-4], #[4], #[1])
      rows = Shape<end=1>(b)
      columns = Shape<start=1>(b)
      square = Mul(columns, columns)
      shape = Concat<axis=0>(square, rows)
      wide = Expand(#1.0, shape)
      y = Transpose(wide))");
}

TEST(OperatorsTest, Products) {
  ExpectAgreement("float[4, N] x",
                  "y = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(x, $w[3,4], $b[3])");
  ExpectAgreement("float[S] a, float[N, S, 2] b", "y = MatMul(a, b)");
  ExpectAgreement("float[N, 1, 2, S] a, float[3, S, 4] b", "y = MatMul(a, b)");
  ExpectAgreement("int64[N, S] a, int64[S] b", "y = MatMul(a, b)");
}

TEST(OperatorsTest, Einsum) {
  const auto expect = [](const char* equation, const char* inputs, const char* operands) {
    ExpectAgreement(inputs,
                    absl::StrCat("y = Einsum<equation=\"", equation, "\">(", operands, ")"));
  };
  expect("ji", "float[N, S] a", "a");
  expect("ij->", "float[N, S] a", "a");
  expect("...ii -> ...i", "float[N, S, S] a", "a");
  expect("iji->j", "float[S, N, S] a", "a");
  expect("i,i", "float[S] a", "a, a");
  expect("i,j->ji", "float[N] a, float[S] b", "a, b");
  expect("bsd,bd->bs", "float[N, S, 4] a, float[N, 4] b", "a, b");
  expect("bsd,bd->bs", "float[N, S, 4] a, float[1, 4] b", "a, b");
  expect("efh,bf->beh", "float[N, 4] a", "$w[2,4,3], a");
  expect("bid,bjd,hij->bh", "float[N, 3, S] a", "a, a, $w[2,3,3]");
  expect("ab,cB->aB", "int64[N, S] a, int64[S, 2] b", "a, b");
  expect("...k,...k", "float[N, 2, S] a", "a, a");
}

TEST(OperatorsTest, Attention) {
  constexpr std::string_view kHeads =
      "float[N, 2, S, 4] q, float[N, 2, S, 4] k, float[N, 2, S, 3] v";
  ExpectAgreement(kHeads, "y = Attention<scale=0.1, is_causal=1>(q, k, v)");
  ExpectAgreement(absl::StrCat(kHeads, ", float[S, S] mask"), "y = Attention(q, k, v, mask)");
  ExpectAgreement(absl::StrCat(kHeads, ", bool[N, 1, S, S] mask"), "y = Attention(q, k, v, mask)");
  ExpectAgreement(absl::StrCat(kHeads, ", bool[N, 1, S, S] mask"),
                  "y = Attention<is_causal=1>(q, k, v, mask)");
  ExpectAgreement(absl::StrCat(kHeads, ", int64[S, S] x"), R"(
      nothing = Less(x, #0)
      y = Attention(q, k, v, nothing))");
  ExpectAgreement("float[N, 3, 8] q, float[N, S, 4] k, float[N, S, 6] v",
                  "y = Attention<q_num_heads=4, kv_num_heads=2>(q, k, v)");
}

TEST(OperatorsTest, GathersAndScatters) {
  ExpectAgreement("float[5, S, 2] x, int64[N, 2] i", "y = GatherND(x, i)");
  ExpectAgreement("float[N, S, 2] x, int64[N, 3, 1] i", "y = GatherND<batch_dims=1>(x, i)");
  ExpectAgreement("float[S, S] x, int32[2, N] i", "y = GatherElements(x, i)");
  ExpectAgreement("float[N, S] x, int64[N, 1] i, float[N, 1] u",
                  "y = ScatterElements<axis=1>(x, i, u)");
  ExpectAgreement("int64[S, S] x, int32[2, N] i, int64[2, N] u",
                  R"(y = ScatterElements<reduction="mul">(x, i, u))");
  ExpectAgreement("int64[S] x, int64[1] u", "y = ScatterElements(x, #[-2], u)");
  ExpectAgreement("float[S, 5, 2] x, int64[N, 4, 2] i, float[N, 4, 2] u",
                  R"(y = ScatterND<reduction="add">(x, i, u))");
  ExpectAgreement("bool[S, N] x, bool[N] u", "y = ScatterND(x, #[-1], u)");
}

TEST(OperatorsTest, Generators) {
  ExpectAgreement("float[N, S] x", "y = Pad(x, #[2,-1], #1.5, #[-1])");
  ExpectAgreement("float[N, S] x", "y = Trilu<upper=0>(x, #1)");
  ExpectAgreement("float[N, S] x", "y = EyeLike<k=1, dtype=7>(x)");
  ExpectAgreement("int64[N, S] x", "y = OneHot<axis=1>(x, #4, $values[2])");
  ExpectAgreement("float[S] x", R"(
      count = Size(x)
      limit = Cast<to=1>(count)
      y = Range(#0.0, limit, #2.0))");
  ExpectAgreement("float[S] x", R"(
      count = Size(x)
      y = Range(count, #-2, #-3))");
  ExpectAgreement("float[4] x", R"(
      steps = Range(#0.5, #1.4, #0.25)
      y = Add(x, steps))");
}

TEST(OperatorsTest, SequencesAndBranchesThatShapesDecide) {
  ExpectAgreement("float[N, 5] x", R"(
      parts = SplitToSequence<axis=1>(x, #2)
      last = SequenceAt(parts, #-1)
      more = SequenceInsert(parts, last, #0)
      y = ConcatFromSequence<axis=1>(more))");
  ExpectAgreement("float[N, 6] x", "a, y, c = Split<axis=1>(x, #[1,2,3])");
  ExpectAgreement("float[N, S] x", "a, y = Split<axis=1, num_outputs=2>(x)");
  ExpectAgreement("float[N, 2] x", R"(
      width = Shape<start=1>(x)
      narrow = Equal(width, #1)
      y = If(narrow) <then_branch = a () => (t) { t = Neg(x) },
                      else_branch = b () => (e) { e = Abs(x) }>)");
}

TEST(OperatorsTest, OlderOpsetsTakeAttributesForInputs) {
  Trial trial(R"(<ir_version: 7, opset_import: ["" : 9]>
      old (float[N, 3, 4] x) => (y, positions) {
        a = Softmax(x)
        b = Slice<starts=[1], ends=[9], axes=[2]>(a)
        c = Clip<min=0.01>(b)
        d = Pad<pads=[0, 1, 0, 0, 0, 0], value=0.5>(c)
        e = LpNormalization<p=1>(d)
        f = LpNormalization<axis=1>(e)
        y = ReduceSum<axes=[1]>(f)
        best, positions = TopK<k=2>(x)
      })");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
}

// For operands that are inputs, and for operands that are known when the model is compiled.
void ExpectIntegers(std::string_view body, const std::vector<int64_t>& a,
                    const std::vector<int64_t>& b, const std::vector<int64_t>& expected) {
  Trial running(absl::StrCat("(int64[N] a, int64[N] b) => (y) {", body, "}"));
  // A sum with a formula is folded, with all that leads to it.
  Trial folding(absl::StrCat("(int64[N] x) => (folded) {", body, R"(
      length = Shape(x)
      zero = Sub(length, length)
      folded = Add(y, zero)})"),
                {{"a", Integers(a)}, {"b", Integers(b)}});
  for (const absl::StatusOr<Tensors>& outputs :
       {running.Run({Integers(a), Integers(b)}), folding.Run({Integers({})})}) {
    LARDER_ASSERT_OK(outputs) << body;
    EXPECT_THAT(outputs->front().values<int64_t>(), ElementsAreArray(expected)) << body;
  }
}

template <typename Function>
void ExpectExact(std::string_view body, const std::vector<int64_t>& others, Function function) {
  std::vector<int64_t> a;
  std::vector<int64_t> b;
  std::vector<int64_t> expected;
  for (const int64_t x : {Limits::min(), Limits::min() + 1, int64_t{-7}, int64_t{0},
                          (int64_t{1} << 53) + 1, Limits::max() - 1, Limits::max()}) {
    for (const int64_t y : others) {
      a.push_back(x);
      b.push_back(y);
      expected.push_back(static_cast<int64_t>(function(__int128{x}, __int128{y})));
    }
  }
  ExpectIntegers(body, a, b, expected);
}

TEST(IdArithmeticTest, IsExactOverAllOfInt64) {
  const std::vector<int64_t> positive = {1, 2, 1'000'003, (int64_t{1} << 53) + 1, Limits::max()};
  const std::vector<int64_t> negative = {-1, -1'000'003, Limits::min() + 1, Limits::min()};
  for (const std::vector<int64_t>& b : {positive, negative}) {
    ExpectExact("y = Mod(a, b)", b, [](auto x, auto y) { return (x % y + y) % y; });
    ExpectExact("y = Mod<fmod=1>(a, b)", b, [](auto x, auto y) { return x % y; });
    ExpectExact("y = Div(a, b)", b, [](auto x, auto y) { return x / y; });
    ExpectExact("p = Mul(a, b) y = Sub(p, a)", b, [](auto x, auto y) { return x * y - x; });
    ExpectExact("y = BitwiseXor(a, b)", b, [](auto x, auto y) { return x ^ y; });
    ExpectExact("c = Less(a, b) y = Where(c, b, a)", b,
                [](auto x, auto y) { return x < y ? y : x; });
  }
}

TEST(IdArithmeticTest, ShiftsAllBitsOfAUint64) {
  const auto body = [](std::string_view direction) {
    return absl::StrCat("u = Cast<to=13>(a) v = Cast<to=13>(b) w = BitShift<direction=\"",
                        direction, "\">(u, v) z = BitwiseXor(w, u) y = Cast<to=7>(z)");
  };
  const std::vector<int64_t> amounts = {0, 1, 33, 62, 63, 64, 100};
  ExpectExact(body("LEFT"), amounts,
              [](auto x, auto y) { return y < 64 ? (static_cast<uint64_t>(x) << y) ^ x : x; });
  ExpectExact(body("RIGHT"), amounts,
              [](auto x, auto y) { return y < 64 ? (static_cast<uint64_t>(x) >> y) ^ x : x; });
}

TEST(IdArithmeticTest, AHashOfASizeWraps) {
  ExpectAgreement("float[S] x", R"(
      size = Shape(x)
      mixed = Mul(size, #6364136223846793005)
      y = Mod(mixed, #5))");
}

TEST(IdArithmeticTest, DivisionByZeroIsAnError) {
  Trial trial("(int64[N] a, int64[N] b) => (y) { y = Mod(a, b) }");
  EXPECT_THAT(trial.Run({Integers({5}), Integers({0})}),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("zero")));
}

TEST(DifferencesTest, AProductOverNoElementsIsZero) {
  Trial trial("(float[2, 1, S] a, float[2, S, 1] b) => (y) { y = MatMul(a, b) }");
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensors outputs,
                              trial.Run(trial.MakeInputs({{"S", 0}}).value()));
  EXPECT_THAT(outputs[0].values<float>(), ElementsAreArray({0, 0}));
}

TEST(DifferencesTest, NaNWinsEveryMaximumAndSearchWhereverItIs) {
  Trial trial("(float[N] x) => (most, at) { most = ReduceMax(x)  at = ArgMax(x) }");
  for (int position = 0; position < 3; ++position) {
    std::vector<float> x = {1, 2, 3};
    x[position] = kNaN;
    LARDER_ASSERT_OK_AND_ASSIGN(const Tensors outputs, trial.Run({Floats(x)}));
    EXPECT_TRUE(std::isnan(outputs[0].values<float>()[0]));
    EXPECT_EQ(outputs[1].values<int64_t>()[0], position);
  }
}

TEST(DifferencesTest, AnEmptyBatchStaysEmptyWhereOnnxRuntimeCannotReshapeIt) {
  Trial trial(R"((float[N, 2] x) => (y) {
      batch = Shape<end=1>(x)
      shape = Concat<axis=0>(#[2], batch)
      y = Reshape(x, shape)
  })");
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensors outputs, trial.Run({Tensor::Of<float>({0, 2}, {})}));
  EXPECT_EQ(outputs[0].shape(), (Shape{2, 0}));
}

}  // namespace
}  // namespace larder
