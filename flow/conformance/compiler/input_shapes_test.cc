// Inputs that the graph can run although they are not what the file leads one to expect.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

auto IsInvalid(const char* cause) {
  return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(cause));
}

TEST(InputShapesTest, SqueezeWithoutAxesDropsWhicheverAxesAreOneLong) {
  for (const char* last : {"y = Neg(s)", "y = Softmax(s)", "y = Add(s, x)"}) {
    Trial trial(absl::StrCat("(int64[N, S] ids, float[N] x) => (y) {",
                             "r = Gather($table[9, 1], ids)  s = Squeeze(r)  ", last, "}"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 3}})) << last;
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 1}})) << last;
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 1}, {"S", 3}})) << last;
  }
}

TEST(InputShapesTest, SqueezeSeesComputedLengthsAndThoseThatOnlyARunCanTell) {
  Trial sliced("(float[N, S] x) => (y) { t = Slice(x, #[1], #[99], #[1])  y = Squeeze(t) }");
  for (const int64_t steps : {1, 2, 3})
    LARDER_EXPECT_OK(sliced.CompareAt({{"N", 2}, {"S", steps}}));
  Trial found("(float[N] x) => (y) { at = NonZero(x)  y = Squeeze(at) }");
  found.AllowFallback();
  LARDER_EXPECT_OK(found.Compare({Floats({0, 1, 0})}));
  LARDER_EXPECT_OK(found.Compare({Floats({0, 1, 1})}));
}

TEST(InputShapesTest, AGraphThatNeedsAnAxisSqueezedAwayLoads) {
  Trial trial("(float[N, K] a, float[N] b) => (y) { s = Squeeze(a)  y = Concat<axis=0>(s, b) }");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"K", 1}}));
  EXPECT_THAT(trial.Run(trial.MakeInputs({{"N", 3}, {"K", 2}}).value()),
              IsInvalid("takes float32[N, 1]"));
  Trial product(
      "(float[N, K] a, float[N] b) => (y) { s = Squeeze(a)  y = Einsum<equation=\"i,i->i\">(s, b) "
      "}");
  LARDER_EXPECT_OK(product.CompareAt({{"N", 3}, {"K", 1}}));
}

TEST(InputShapesTest, ShapesThatTheGraphCannotRunAreRefusedWithTheRealCause) {
  Trial trial("(float[N, S] x) => (y) { s = Squeeze(x)  y = ReduceSum(s, #[1]) }");
  EXPECT_THAT(trial.Run(trial.MakeInputs({{"N", 3}, {"S", 1}}).value()),
              IsInvalid("there is no axis 1"));
  Trial sum("(float[N] a, float[N] b) => (y) { y = Add(a, b) }");
  EXPECT_THAT(sum.Run({Floats({1, 2}), Floats({1, 2, 3})}),
              IsInvalid("'N' is 2 in input 'a' but 3 in input 'b'"));
}

TEST(InputShapesTest, OneRowThatASqueezeWouldMakeUnrunnableScoresAsAmongOthers) {
  Trial trial("(float[N, 1, 4] x) => (y) { s = Squeeze(x)  y = ReduceSum(s, #[1]) }");
  LARDER_EXPECT_OK(trial.CompareWithParts(trial.MakeInputs({{"N", 3}}).value(), {1, 2}));
}

TEST(InputShapesTest, OneNameMayStandForSeveralLengths) {
  Trial one_user(R"((int64[N] user, int64[N] item) => (y) {
      u = Gather($users[9, 4], user)  i = Gather($items[9, 4], item)  y = Mul(u, i) })");
  LARDER_EXPECT_OK(one_user.CompareAt({{"N", 5}, {"user[0]", 1}}));
  Trial histories("(float[N, S] a, float[N, S] b) => (y) { y = Concat<axis=1>(a, b) }");
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensors inputs,
                              histories.MakeInputs({{"N", 4}, {"S", 2}, {"b[1]", 3}}));
  LARDER_EXPECT_OK(histories.Compare(inputs));
  LARDER_EXPECT_OK(histories.CompareWithParts(inputs, {1, 2}));
  // No input with equal lengths can run.
  Trial bounds(R"((float[N, 1] x, float[N, 1] ends) => (y) {
      longer = Pad(x, #[1, 0, 0, 0])  y = Concat<axis=1>(longer, ends) })");
  LARDER_EXPECT_OK(
      bounds.Compare({Tensor::Of<float>({1, 1}, {1}), Tensor::Of<float>({2, 1}, {2, 3})}));
}

TEST(InputShapesTest, RowsThatWerePromisedIndependentAreNeverMixed) {
  Trial trial(R"((float[N, S] a, float[N, S] b) => (y) {
      width = Shape<start=1>(b)  shape = Concat<axis=0>(#[-1], width)
      lines = Reshape(a, shape)  y = Softmax(lines) })");
  ASSERT_TRUE(trial.Load().value()->signature().independent_rows);
  EXPECT_THAT(trial.Run(trial.MakeInputs({{"N", 2}, {"S", 3}, {"b[1]", 2}}).value()),
              IsInvalid("but not for these"));
}

TEST(InputShapesTest, AVaryingAxisStretchesToAComputedLength) {
  Trial trial("(float[A] a, float[B] b) => (y) { tail = Slice(b, #[1], #[99]) y = Add(a, tail) }");
  LARDER_EXPECT_OK(trial.CompareAt({{"A", 3}, {"B", 4}}));
  LARDER_EXPECT_OK(trial.CompareAt({{"A", 3}, {"B", 2}}));
  LARDER_EXPECT_OK(trial.CompareAt({{"A", 1}, {"B", 4}}));
}

TEST(InputShapesTest, AComputedSizeOfZeroOrMinusOneHasItsSpecialMeaning) {
  Trial trial(R"((float[N, S] x, float[M] like) => (y) {
      length = Shape(like)  size = Sub(length, #2)  width = Shape<start=1>(x)
      shape = Concat<axis=0>(size, width)  y = Reshape(x, shape) })");
  for (const int64_t length : {5, 2, 1})
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 2}, {"M", length}}));
  // Without elements, both readings of 0 fit.
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 0}, {"M", 2}}));
}

TEST(InputShapesTest, AnInputWithoutARankTakesThatOfItsData) {
  Trial trial("(int64[] ids) => (y) { r = Gather($table[9, 4], ids)  y = Softmax<axis=0>(r) }");
  LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load(Way::kSim));
  EXPECT_TRUE(model->signature().inputs[0].any_rank);
  for (const Shape& shape : {Shape{2}, Shape{1, 2}, Shape{2, 1, 1}})
    LARDER_EXPECT_OK(trial.Compare({Tensor::Of<int64_t>(shape, {3, 7})}));
  LARDER_EXPECT_OK(trial.Compare({Tensor::Of<int64_t>({}, {3})}));
  // All ranks read the one table.
  ASSERT_EQ(model->Tables().size(), 1);
  EXPECT_EQ(model->Tables()[0].lookups, 7);
  EXPECT_EQ(model->WithInputs({{"ids", 2}}).value()->signature().inputs[0].axes.size(), 2);
}

TEST(InputShapesTest, MoreVariantsThanAreKeptStillAnswer) {
  Trial trial("(float[A, B, C, D, E] x) => (y) { y = Squeeze(x) }");
  for (int ones = 0; ones < 40; ++ones) {
    const auto length = [&](int bit) { return 1 + (ones >> bit & 1); };
    LARDER_EXPECT_OK(trial.CompareAt({{"A", length(0)},
                                      {"B", length(1)},
                                      {"C", length(2)},
                                      {"D", length(3)},
                                      {"E", length(4)}}));
  }
}

constexpr char kWithDefault[] =
    "g (float[N] x, float[K] scale) => (y) <float[1] scale = {2}> { y = Mul(x, scale) }";

TEST(OptionalInputsTest, HaveTheirInitializerUnlessSupplied) {
  Trial trial(absl::StrCat(R"(<ir_version: 8, opset_import: ["" : 18]>)", kWithDefault));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
  EXPECT_THAT(model->Run({Floats({1, 2})}).value()[0].values<float>(), ElementsAre(2, 4));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto supplied, model->WithInputs({{"scale", 1}}));
  EXPECT_THAT(supplied->signature().optional_inputs, IsEmpty());
  EXPECT_THAT(supplied->Run({Floats({1, 2}), Floats({10, 100})}).value()[0].values<float>(),
              ElementsAre(10, 200));
  EXPECT_THAT(model->WithInputs({{"scale", 2}}), IsInvalid("cannot have 2 axes"));
  EXPECT_THAT(model->WithInputs({{"shift", 1}}), IsInvalid("no input 'shift'"));
}

TEST(OptionalInputsTest, AreConstantsBeforeIrVersion4) {
  Trial trial(absl::StrCat(R"(<ir_version: 3, opset_import: ["" : 8]>)", kWithDefault));
  EXPECT_THAT(trial.Load().value()->signature().optional_inputs, IsEmpty());
}

TEST(OptionalInputsTest, MaySteerCompilation) {
  Trial trial("(float[N, 4] x, int64[1] k) => (y, at) <int64[1] k = {2}> { y, at = TopK(x, k) }");
  trial.AllowFallback();
  trial.Supply({"k"});
  LARDER_EXPECT_OK(trial.Compare({Tensor::Of<float>({1, 4}, {1, 4, 2, 3}), Integers({3})}));
}

TEST(FloatIdsTest, AreFoundHoweverTheLookupIsSpelled) {
  for (const char* lookup :
       {"ids = Cast<to=7>(some)  y = Equal(ids, #[4, 8])", "y = Cast<to=7>(some)",
        "most = ReduceMax(some, #[1])  half = Div(most, #2.0)  ids = Cast<to=7>(half)  y = "
        "Gather($table[9, 4], ids)"}) {
    Trial trial(
        absl::StrCat("(float[N, 4] x) => (y) { some = Gather<axis=1>(x, #[3, 0])  ", lookup, "}"));
    EXPECT_THAT(trial.Load().value()->signature().inputs[0].holds_ids,
                ElementsAre(true, false, false, true))
        << lookup;
  }
}

TEST(FloatIdsTest, AreFollowedThroughTheFallback) {
  Trial trial(R"((float[N, 2] x) => (y) {
      padded = Pad<mode="edge">(x, #[0, 1, 0, 0])  ids = Cast<to=7>(padded)  y = Gather($table[9, 4], ids) })");
  trial.AllowFallback();
  EXPECT_THAT(trial.Load().value()->signature().inputs[0].holds_ids, ElementsAre(true, true));
}

TEST(FloatIdsTest, AreTheColumnsThatReachALookupUnrounded) {
  Trial trial(R"((float[N, 5] x, float[N] other) => (y, z) {
      columns = Slice(x, #[1], #[4], #[1])  whole = Cast<to=7>(columns)
      first = Gather<axis=1>(whole, #0)  hashed = Mod(first, #9)  a = Gather($ta[9, 4], hashed)
      third = Gather<axis=1>(whole, #2)  b = Gather($tb[9, 4], third)
      time = Gather<axis=1>(x, #4)  days = Log(time)  day = Cast<to=7>(days)
      c = Gather($tc[9, 4], day)
      y = Sum(a, b, c)  z = Relu(other) })");
  for (const Way way : {Way::kCpu, Way::kCpuUnoptimized}) {
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load(way));
    EXPECT_THAT(model->signature().inputs[0].holds_ids,
                ElementsAre(false, true, false, true, false));
    EXPECT_THAT(model->signature().inputs[1].holds_ids, IsEmpty());
  }
}

}  // namespace
}  // namespace larder
