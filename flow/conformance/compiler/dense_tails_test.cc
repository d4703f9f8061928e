// Dense layers followed by elementwise operations, in spellings and sizes that are drawn from a
// seed. The operations must join the layer's kernel unless something else reads the layer's result,
// and either way the outputs must be ONNX Runtime's.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

// Writes a model in which x is [N, k] or [N, steps, k].
class TailWriter {
 public:
  explicit TailWriter(uint32_t seed)
      : random_(seed),
        steps_(Pick({0, 0, 2, 7, 50})),
        k_(Pick({1, 5, 64, 70, 600})),
        n_(Pick({1, 3, 16, 18, 64, 100, 130})) {}

  // With `shared`, the layer's result is an output too.
  std::string Write(bool shared) {
    // Whole numbers keep the product exact.
    std::string body = absl::Substitute("h0 = MatMul(x, $$w[$0,$1])\n", k_, n_);
    // The first operation is one that the weights and the bias cannot absorb.
    absl::StrAppend(&body, "h1 = ", Pick({"Add", "Mul"}), "(", Pick({"h0, full", "full, h0"}),
                    ")\n");
    const int count = Pick({1, 2, 3, 4});
    for (int i = 1; i < count; ++i) {
      absl::SubstituteAndAppend(&body, i + 1 < count ? ExactOperation() : AnyOperation(),
                                absl::StrCat("h", i + 1), absl::StrCat("h", i), Operand(i));
      body += "\n";
    }
    const std::string lead = steps_ == 0 ? "N" : absl::StrCat("N,", steps_);
    const std::string row = steps_ == 0 ? "N" : "N,1";
    return absl::Substitute(
        "(float[$0,$1] x, float[$0,$2] full, float[$3,$2] per_row, float[$0,1] per_step,"
        " bool[$0,$2] mask) => (y$4) {\n$5 y = Identity(h$6) }",
        lead, k_, n_, row, shared ? ", h0" : "", body, count);
  }

 private:
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  std::string Operand(int index) {
    const std::string weight = absl::StrCat("$operand", index);
    return Pick<std::string>({"full", "per_row", "per_step", "#0.25", "#0.0",
                              absl::StrCat(weight, "[", n_, "]"),
                              absl::StrCat(weight, "[", std::max(steps_, 1), ",", n_, "]")});
  }

  // In an operation, $0 is the result, $1 the previous result and $2 an operand.
  std::string_view ExactOperation() {
    return Pick({"$0 = Add($1, $2)", "$0 = Add($2, $1)", "$0 = Mul($2, $1)", "$0 = Sub($2, $1)",
                 "$0 = Relu($1)", "$0 = PRelu($1, $2)", "$0 = LeakyRelu<alpha=0.125>($1)",
                 "$0 = Max($1, $2)", "$0 = Where(mask, $1, $2)",
                 // These three resemble a PReLU.
                 "$0l = Less($1, #2.0)  $0m = Mul($1, $2)  $0 = Where($0l, $0m, $1)",
                 "$0l = Less($1, #0.0)  $0m = Mul(full, $2)  $0 = Where($0l, $0m, $1)",
                 "$0l = Less(full, #0.0)  $0m = Mul($1, $2)  $0 = Where($0l, $0m, $1)"});
  }

  std::string_view AnyOperation() {
    if (Pick({true, false})) return ExactOperation();
    return Pick({"$0 = Sigmoid($1)", "$0 = Gelu($1)", "$0 = Elu($1)",
                 "$0s = Sigmoid($1)  $0 = Mul($0s, $1)"});
  }

  std::mt19937 random_;
  const int steps_;
  const int k_;
  const int n_;
};

TEST(DenseTails, JoinTheirLayersAndAgreeWithOnnxRuntime) {
  for (const uint32_t seed : Seeds(100)) {
    const bool shared = seed % 5 == 0;
    const std::string text = TailWriter(seed).Write(shared);
    SCOPED_TRACE(absl::StrCat("seed ", seed, "\n", text));
    Trial trial(text);
    if (shared) {
      EXPECT_THAT(trial.Actions(), ::testing::ElementsAre("dense", ::testing::StartsWith("map{")));
    } else {
      EXPECT_THAT(trial.Actions(), ::testing::ElementsAre(::testing::StartsWith("dense+map{")));
    }
    for (const int64_t rows : {1, 23}) LARDER_ASSERT_OK(trial.CompareAt({{"N", rows}})) << rows;
    LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
    EXPECT_TRUE(model->signature().independent_rows);
    EXPECT_THAT(model->DescribeProgram(), ::testing::HasSubstr("in tiles of N:"));
  }
}

TEST(DenseTails, FollowAReshapeOnlyIfTheOperandsNeedNoCopy) {
  const auto actions_of = [](std::string_view body) {
    Trial trial(absl::StrCat("(float[N,4,8] x, float[N,4] z) => (y) {", body, "}"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 19}})) << body;
    return trial.Actions();
  };
  EXPECT_THAT(actions_of("p = MatMul(x, $w[8,1])  s = Squeeze(p, #[2])  y = Mul(s, z)"),
              ::testing::ElementsAre("dense+map{Mul}"));
  EXPECT_THAT(actions_of("p = MatMul(x, $w[8,6])  r = Reshape(p, #[-1,8,3])  y = Max(r, #1.0)"),
              ::testing::ElementsAre(::testing::StartsWith("dense+map{")));
  EXPECT_THAT(actions_of("p = MatMul(x, $w[8,6])  r = Reshape(p, #[-1,8,3])  y = Max(r, $m[3])"),
              ::testing::ElementsAre("dense", "map{Max}"));
}

TEST(DenseTails, StayApartOnADeviceThatLacksAStep) {
  Trial trial("(float[N,8] x) => (y) { p = MatMul(x, $w[8,6])  y = Tanh(p) }");
  EXPECT_THAT(trial.Actions(Way::kSim), ::testing::Contains("dense+map{Tanh}"));
  EXPECT_THAT(trial.Actions(Way::kSimWithFewKernels, /*places=*/true),
              ::testing::IsSupersetOf({"sim:0 dense", "cpu map{Tanh}"}));
}

TEST(DenseTails, DoNotHideAnOperandThatMixesRows) {
  Trial trial(R"((float[N,2,8] x, float[N,2,8] z) => (y) {
      p = MatMul(x, $w[8,8])
      steps_first = Reshape(p, #[2,-1,8])
      t = Transpose<perm=[1,0,2]>(z)
      sum = Add(steps_first, t)
      y = Reshape(sum, #[-1,2,8]) })");
  EXPECT_THAT(trial.Actions(), ::testing::Contains("dense+map{Add}"));
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 1001}}));
  LARDER_ASSERT_OK_AND_ASSIGN(const auto model, trial.Load());
  EXPECT_FALSE(model->signature().independent_rows);
  EXPECT_THAT(model->DescribeProgram(), ::testing::Not(::testing::HasSubstr("in tiles")));
}

}  // namespace
}  // namespace larder
