// What is refused, when, and with which words.

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::string_view kInputs =
    "(float[N, 4] x, float[N, 3] z, int64[N] ids, int64[2] pair, bool flag) => (y) {";

absl::Status Load(std::string_view body) {
  return Trial(absl::StrCat(kInputs, body, "}")).Load().status();
}

void ExpectRefusal(absl::StatusCode code, std::string_view body, const char* cause) {
  EXPECT_THAT(Load(body), StatusIs(code, AllOf(HasSubstr("node 'y'"), HasSubstr(cause)))) << body;
}

TEST(ImportErrorsTest, ABrokenModelIsInvalid) {
  const auto expect = [](std::string_view body, const char* cause) {
    ExpectRefusal(absl::StatusCode::kInvalidArgument, body, cause);
  };
  expect("y = Add(x, z)", "cannot broadcast [N, 4] to [N, 3]");
  expect("y = Add(x, ids)", "the operands are");
  expect("y = Add(x)", "does not take 1 inputs");
  expect("y = MatMul(x, $w[3,2])", "cannot multiply [N, 4] by [3, 2]");
  expect("y = Concat<axis=0>(x, z)", "cannot join");
  expect("y = Concat<axis=0>(x, ids)", "differ in rank");
  expect("y = Softmax<axis=2>(x)", "no axis 2");
  expect("y = ReduceSum(x, #[1,-1])", "named twice");
  expect("y = Reshape(x, #[-1,-1])", "more than one size");
  expect("y = Reshape(pair, #[3])", "cannot reshape [2] to [3]");
  expect("y = Squeeze(x, #[1])", "not of length 1");
  expect("y = Transpose<perm=[0,0]>(x)", "'perm'");
  expect("y = Slice(x, #[0], #[1], #[0], #[0])", "step is zero");
  expect("y, w = Split<axis=1>(x, #[1,2])", "cannot split");
  expect("y = Gather<axis=1>(x, #4)", "index 4 is outside");
  expect("y = GatherND(ids, pair)", "do not fit");
  expect("y = ScatterND(x, #[0], pair)", "the shape of the updates is [2], not [4]");
  expect(R"(y = ScatterElements<reduction="or">(ids, ids, ids))", "no reduction 'or'");
  expect("none = Slice(pair, #[0], #[0])  y = ScatterND(x, none, x)", "without coordinates");
  expect("y, w = TopK(x, #[5])", "does not have 5 elements");
  expect("y = Range(#0, #5, #0)", "'delta' is zero");
  for (const char* equation :
       {"", "ij", "ijk,ij", "ij,ik->l", "ij,ik->ii", "i1,ik", "i..,ik", "ij,ik->i->j"}) {
    expect(absl::StrCat("y = Einsum<equation=\"", equation, "\">(x, z)"), "equation");
  }
  expect(R"(y = Einsum<equation="ij,ij">(x, z))", "cannot broadcast");
}

TEST(ImportErrorsTest, AValidUseWithoutALoweringIsUnimplemented) {
  const auto expect = [](std::string_view body, const char* cause) {
    ExpectRefusal(absl::StatusCode::kUnimplemented, body, cause);
  };
  expect("y = Reshape(x, pair)", "'shape' is not known until run time");
  expect("k = Slice(pair, #[0], #[1]) y, w = TopK(x, k)", "'k' is not known");
  expect(R"(y = Pad<mode="edge">(x, #[0,1,0,1]))", "mode 'edge'");
  expect("y = Relu<novel=1>(x)", "attribute 'novel'");
  expect("y = Dropout(x, #0.5, flag)", "training");
  expect("y = Unsqueeze(x, #[0,1,2,3,4,5,6])", "more than 8 axes");
  expect("u = Cast<to=13>(ids) y = Div(u, u)", "uint64");
  expect("q = Unsqueeze(x, #[1,2]) y = Attention<softcap=2.0>(q, q, q)", "soft cap");
  expect(R"(y = If(flag) <then_branch = a () => (t) { t = Neg(x) },
                          else_branch = b () => (e) { e = Abs(x) }>)",
         "condition is not known");
}

TEST(ImportErrorsTest, NamesAnOperatorWithoutARule) {
  EXPECT_THAT(Load("y = NonZero(x)"),
              StatusIs(absl::StatusCode::kUnimplemented, HasSubstr("NonZero")));
}

TEST(ImportErrorsTest, SizesThatMayFitAreCheckedInEachRun) {
  Trial trial("(float[N] x) => (y, w) { y, w = TopK(x, #[2]) }");
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 2}}));
  EXPECT_THAT(trial.Run({Floats({1})}),
              StatusIs(absl::StatusCode::kInvalidArgument,
                       AllOf(HasSubstr("TopK node 'y'"), HasSubstr("N = 1"))));
}

TEST(ImportErrorsTest, AxesOfTwoNamesMayBeEqualOrBroadcast) {
  Trial sum("(float[A] a, float[B] b) => (y) { y = Add(a, b) }");
  LARDER_EXPECT_OK(sum.CompareAt({{"A", 3}, {"B", 3}}));
  LARDER_EXPECT_OK(sum.CompareAt({{"A", 1}, {"B", 3}}));
  LARDER_EXPECT_OK(sum.CompareAt({{"A", 0}, {"B", 1}}));
  EXPECT_THAT(sum.Run({Floats({1, 2}), Floats({1, 2, 3})}),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("cannot broadcast")));
}

TEST(ImportErrorsTest, AnIndexOutsideItsOwnAxisFailsTheRun) {
  // Each would be inside the flattened data.
  for (const char* body : {"y = GatherND($data[3,3], i)", "y = ScatterND($data[3,3], i, #1.0)"}) {
    Trial trial(absl::StrCat("(int64[2] i) => (y) {", body, "}"));
    LARDER_EXPECT_OK(trial.Compare({Integers({-1, 2})}));
    EXPECT_THAT(trial.Run({Integers({0, 3})}), StatusIs(absl::StatusCode::kOutOfRange)) << body;
  }
}

}  // namespace
}  // namespace larder
