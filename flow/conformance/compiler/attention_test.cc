// Attention in the spellings of exporters and of hand-written layers, drawn at random, and graphs
// that only resemble attention.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/graph_text.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

enum class Twist : uint8_t {
  kNone,
  kLastStepOnly,
  // The rest are not attention.
  kSoftmaxOverQueries,
  kLogSoftmax,
  kCappedScores,
  kScoresAsSubtrahend,
  kScoresReadAgain,
  kWeightsReadAgain,
  kNanBecomesOne,
};

// Writes a layer of self-attention over x[N, L, columns], in which ids[N, L] of 0 are padding.
class AttentionWriter {
 public:
  AttentionWriter(uint32_t seed, Twist twist)
      : text_(seed),
        twist_(twist),
        heads_(text_.Between(1, 2)),
        depth_(text_.OneIn(2) ? 16 : 4),
        steps_(text_.Between(17, 45)),
        fixes_steps_(text_.OneIn(2)),
        merges_heads_(text_.OneIn(3)) {}

  int64_t steps() const { return steps_; }
  bool fixes_steps() const { return fixes_steps_; }
  int64_t depth() const { return depth_; }

  std::string Write() {
    const std::vector<std::string> parts = Project();
    std::string queries = parts[0];
    std::string keys =
        text_.Node("Transpose<perm=$1>($0)", parts[1], merges_heads_ ? "[0,2,1]" : "[0,1,3,2]");
    const int64_t scaling = text_.Between(0, 3);
    if (scaling < 2) queries = text_.Node("Mul($0, #0.5)", queries);
    if (scaling == 0) keys = text_.Node(text_.Pick({"Mul(#0.7, $0)", "Div($0, #1.5)"}), keys);
    std::string scores = text_.Node("MatMul($0, $1)", queries, keys);
    if (scaling >= 2)
      scores = text_.Node(scaling == 2 ? "Div($0, #4.0)" : "Mul(#0.25, $0)", scores);
    for (int64_t masks = text_.Between(0, 2); masks > 0; --masks) scores = Masked(scores);

    std::string y = text_.Node("MatMul($0, $1)", Weights(scores), parts[2]);
    y = text_.Node("Transpose<perm=[0,2,1,3]>($0)", Unmerged(y, absl::StrCat("#[", depth_, "]")));
    y = text_.Node("Reshape($0, #[0,0,$1])", y, heads_ * depth_);
    y = text_.Node("MatMul($0, $1)", y,
                   text_.Node("Mul($0, #0.03)", text_.Weight({heads_ * depth_, 3})));
    if (twist_ == Twist::kLastStepOnly) y = text_.Node("Gather<axis=1>($0, #-1)", y);
    return absl::Substitute(R"((float[N, $0, $1] x, int64[N, $0] ids) => ($2$3) {
  batch = Shape<end=1>(ids)
  length = Shape<start=1>(ids)
  square = Concat<axis=0>(length, length)
  padding = Equal(ids, #0)
$4})",
                            fixes_steps_ ? absl::StrCat(steps_) : "L", heads_ * depth_, y,
                            also_read_, text_.body());
  }

 private:
  std::vector<std::string> Project() {
    const int64_t columns = heads_ * depth_;
    const std::string x = text_.Node("Mul(x, #0.0625)");
    const bool is_packed = text_.OneIn(2);
    const auto layer = [&](int64_t width) {
      const std::string y = text_.Node("MatMul($0, $1)", x, text_.Weight({columns, width}));
      return text_.OneIn(4) ? y
                            : text_.Node("Add($0, $1)",
                                         text_.Node("Mul($0, #0.25)", text_.Weight({width})), y);
    };
    const std::string packed = is_packed ? layer(3 * columns) : "";
    std::vector<std::string> parts;
    for (int64_t i = 0; i < 3; ++i) {
      std::string part = is_packed ? text_.Node("Slice($0, #[$1], #[$2], #[2])", packed,
                                                i * columns, (i + 1) * columns)
                                   : layer(columns);
      part = text_.Node("Transpose<perm=[0,2,1,3]>($0)",
                        text_.Node("Reshape($0, #[0,0,$1,$2])", part, heads_, depth_));
      parts.push_back(Merged(part, absl::StrCat("#[", depth_, "]")));
    }
    return parts;
  }

  // From [N, heads, L, columns] to the rank of the products, and back.
  std::string Merged(const std::string& x, const std::string& columns) {
    if (!merges_heads_) return x;
    const std::string stack = text_.Node("Mul(batch, #[$0])", heads_);
    return text_.Node("Reshape($0, $1)", x,
                      text_.Node("Concat<axis=0>($0, length, $1)", stack, columns));
  }

  std::string Unmerged(const std::string& x, const std::string& columns) {
    if (!merges_heads_) return x;
    return text_.Node("Reshape($0, $1)", x,
                      text_.Node("Concat<axis=0>(batch, #[$0], length, $1)", heads_, columns));
  }

  // True where a key is hidden.
  std::string AnyCondition() {
    const int64_t kind = text_.Between(0, 3);
    if (kind == 0)
      return text_.Node("Cast<to=9>($0)",
                        text_.Node("Trilu($0, #1)", text_.Node("Expand(#1.0, square)")));
    const std::string padded = text_.Node("Unsqueeze(padding, #[1,2])");
    const std::string positions = text_.Node("Range(#0, $0, #1)", text_.Node("Squeeze(length)"));
    const std::string later =
        text_.Node("Greater($0, $1)", positions, text_.Node("Unsqueeze($0, #[1])", positions));
    if (kind == 1) return later;
    const std::string hidden = kind == 2 ? padded : text_.Node("Or($0, $1)", padded, later);
    if (!merges_heads_) return hidden;
    const std::string shape = text_.Node("Concat<axis=0>(batch, #[$0], square)", heads_);
    return Merged(text_.Node("Expand($0, $1)", hidden, shape), "length");
  }

  std::string Masked(const std::string& scores) {
    // The first is minus infinity.
    const std::string low = text_.Pick({"#-1.0e39", "#-1.0e9", "#-3.4028234e38"});
    switch (text_.Between(0, fixes_steps_ ? 5 : 4)) {
      case 0:
        return text_.Node("Where($0, $1, $2)", AnyCondition(), text_.Pick({low, "#-10000.0"}),
                          scores);
      case 1:
        return text_.Node("Where($0, $1, $2)", text_.Node("Not($0)", AnyCondition()), scores, low);
      case 2:
        return text_.Node("Add($0, $1)", text_.Node("Where($0, $1, #0.0)", AnyCondition(), low),
                          scores);
      case 3:
        return text_.Node(
            "Sub($0, $1)", scores,
            text_.Node("Mul($0, #1.0e9)", text_.Node("Cast<to=1>($0)", AnyCondition())));
      case 4: {
        const std::string hidden = text_.Node("Unsqueeze(padding, #[1,2])");
        return Merged(text_.Node("Where($0, $1, $2)", hidden, low, Unmerged(scores, "length")),
                      "length");
      }
      default:
        return text_.Node("Add($0, $1)", scores, text_.Weight({steps_, steps_}));
    }
  }

  std::string Weights(std::string scores) {
    if (twist_ == Twist::kCappedScores) scores = text_.Node("Tanh($0)", scores);
    if (twist_ == Twist::kScoresAsSubtrahend) scores = text_.Node("Sub(#0.0, $0)", scores);
    if (twist_ == Twist::kLogSoftmax) {
      return text_.Node("LogSoftmax($0)",
                        text_.Node("Mul($0, #0.01)", text_.Node("Tanh($0)", scores)));
    }
    const std::string weights =
        text_.Node("Softmax<axis=$1>($0)", scores, twist_ == Twist::kSoftmaxOverQueries ? -2 : -1);
    if (twist_ == Twist::kScoresReadAgain) also_read_ = ", " + scores;
    if (twist_ == Twist::kWeightsReadAgain) also_read_ = ", " + weights;
    if (twist_ != Twist::kNanBecomesOne && text_.OneIn(2)) return weights;
    return text_.Node("Where($0, $1, $2)", text_.Node("IsNaN($0)", weights),
                      twist_ == Twist::kNanBecomesOne ? "#0.125" : "#0.0", weights);
  }

  GraphText text_;
  const Twist twist_;
  const int64_t heads_;
  const int64_t depth_;
  const int64_t steps_;
  const bool fixes_steps_;
  const bool merges_heads_;
  std::string also_read_;
};

// The first row is all padding, and the second starts with padding.
void ExpectAgreement(Trial& trial, int64_t steps) {
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensors inputs, trial.MakeInputs({{"N", 3}, {"L", steps}}));
  std::fill_n(inputs[1].values<int64_t>().begin(), steps + steps / 2, 0);
  LARDER_EXPECT_OK(trial.Compare(inputs));
}

std::string RunSection(Trial& trial) {
  const std::string program = trial.Load().value()->DescribeProgram();
  return program.substr(program.find("\nrun"));
}

TEST(AttentionTest, EverySpellingBecomesOneKernelThatStoresNoScoresAndNoMask) {
  for (const uint32_t seed : Seeds(60)) {
    AttentionWriter writer(seed, Twist::kNone);
    const std::string text = writer.Write();
    SCOPED_TRACE(text);
    Trial trial(text);
    ExpectAgreement(trial, writer.steps());
    if (!writer.fixes_steps()) ExpectAgreement(trial, 1);
    EXPECT_THAT(trial.Actions(), Contains("attention"));
    EXPECT_THAT(trial.Actions(Way::kCpuUnoptimized), Not(Contains("attention")));
    EXPECT_THAT(RunSection(trial), Not(HasSubstr("L, L] = ")));
    EXPECT_THAT(trial.Actions(), Not(Contains("copy"))) << RunSection(trial);
    EXPECT_THAT(RunSection(trial), HasSubstr("in tiles of N"));
    EXPECT_TRUE(trial.Load().value()->signature().independent_rows);
  }
}

TEST(AttentionTest, OneQueryNeedsNoKeysAndNoValues) {
  int reordered = 0;
  for (const uint32_t seed : Seeds(40)) {
    AttentionWriter writer(seed, Twist::kLastStepOnly);
    const std::string text = writer.Write();
    SCOPED_TRACE(text);
    Trial trial(text);
    ExpectAgreement(trial, writer.steps());
    if (writer.depth() < 16 || !writer.fixes_steps()) continue;
    ++reordered;
    const std::string all_steps = absl::StrCat("N\\*", writer.steps(), ", [0-9]+\\] = dense");
    EXPECT_THAT(RunSection(trial), Not(::testing::ContainsRegex(all_steps)));
  }
  EXPECT_GT(reordered, 0);
}

TEST(AttentionTest, AnInfiniteInputOfTheKeysAloneStillGivesNan) {
  Trial trial(R"((float[N, 1, 16] query, float[N, 32, 2] x) => (y) {
      keys = MatMul(x, $w[2,16])
      flipped = Transpose<perm=[0,2,1]>(keys)
      y = MatMul(query, flipped)
  })");
  LARDER_ASSERT_OK_AND_ASSIGN(const Tensors inputs, trial.MakeInputs({{"N", 2}}));
  inputs[1].values<float>()[5] = -std::numeric_limits<float>::infinity();
  LARDER_EXPECT_OK(trial.Compare(inputs));
  EXPECT_THAT(RunSection(trial), Not(HasSubstr("[N*32, 16]")));
}

TEST(AttentionTest, WhatOnlyResemblesAttentionKeepsItsKernels) {
  for (const uint32_t seed : Seeds(35)) {
    AttentionWriter writer(seed, static_cast<Twist>(2 + seed % 7));
    const std::string text = writer.Write();
    SCOPED_TRACE(text);
    Trial trial(text);
    ExpectAgreement(trial, writer.steps());
    EXPECT_THAT(trial.Actions(), Not(Contains("attention")));
  }
}

TEST(AttentionTest, HeadsThatAreSplitAndStackedNeedNoCopies) {
  for (const uint32_t seed : Seeds(30)) {
    GraphText text(seed);
    const int64_t heads = text.Between(2, 3);
    const int64_t depth = text.Between(2, 9);
    // The heads get an axis of their own, or else follow each other along the batch's axis.
    const bool stacks = text.OneIn(2);
    const bool is_shuffled = text.OneIn(4);
    const auto rejoin = [&](const std::string& x, const auto& part_of, int axis) {
      std::vector<std::string> parts;
      for (int64_t head = 0; head < heads; ++head) parts.push_back(part_of(x, head));
      if (is_shuffled) std::swap(parts[0], parts[1]);
      return text.Node("Concat<axis=$0>($1)", axis, absl::StrJoin(parts, ", "));
    };
    const auto columns = [&](const std::string& x, int64_t head) {
      const std::string part =
          text.Node("Slice($0, #[$1], #[$2], #[2])", x, head * depth, (head + 1) * depth);
      return stacks ? text.Node("Unsqueeze($0, #[0])", part) : part;
    };
    const auto rows = [&](const std::string& x, int64_t head) {
      if (stacks) return text.Node("Gather($0, #$1)", x, head);
      return text.Node("Slice($0, $1, $2)", x, text.Node("Mul(batch, #[$0])", head),
                       text.Node("Mul(batch, #[$0])", head + 1));
    };
    const std::string x = rejoin(text.Node("Mul(x, #0.25)"), columns, 0);
    const std::string keys =
        text.Node("Transpose<perm=$1>($0)", x, stacks ? "[0,1,3,2]" : "[0,2,1]");
    const std::string weights = text.Node("Softmax($0)", text.Node("MatMul($0, $1)", x, keys));
    const std::string y =
        text.Node("Relu($0)", rejoin(text.Node("MatMul($0, $1)", weights, x), rows, 2));
    SCOPED_TRACE(text.body());
    Trial trial(absl::StrCat("(float[N, 7, ", heads * depth, "] x) => (", y,
                             ") { batch = Shape<end=1>(x)\n", text.body(), "}"));
    for (const int64_t batch : {1, 5}) LARDER_EXPECT_OK(trial.CompareAt({{"N", batch}}));
    EXPECT_THAT(trial.Actions(), Contains("attention"));
    EXPECT_EQ(std::ranges::count(trial.Actions(), "copy") > 0, is_shuffled) << RunSection(trial);
  }
}

TEST(AttentionTest, FusesTheOperatorAndOtherArrangements) {
  for (
      const std::string_view body : {
          "y = Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(x, x, x)",
          "m = Less(bias, #2.0)  y = Attention<q_num_heads=2, kv_num_heads=2>(x, x, x, m)",
          R"(k = Slice(x, #[0], #[4], #[2])
              y = Attention<q_num_heads=2, kv_num_heads=1, is_causal=1>(x, k, k))",
          // The keys' factor differs from column to column, so it is no scale of the scores.
          R"(k = Mul(x, $f[8])  q = Div(x, #16.0)  s = Einsum<equation="bqd,bkd->bqk">(q, k)
              w = Softmax(s)  y = Einsum<equation="bqk,bkd->bqd">(w, x))",
          // All rows attend to the same keys.
          R"(t = Transpose(shared)  s = MatMul(x, t)  d = Div(s, #8.0)  w = Softmax(d)
              y = MatMul(w, shared))",
          // The mask's lengths have names of their own.
          R"(t = Transpose<perm=[0,2,1]>(x)  s = MatMul(x, t)  d = Div(s, #8.0)  m = Add(d, renamed)
              w = Softmax(m)  y = MatMul(w, x))",
      }) {
    SCOPED_TRACE(body);
    Trial trial(absl::StrCat(
        "(float[N, L, 8] x, float[L, L] bias, float[M, 8] shared, float[A, 1, B] renamed) => (y) {",
        body, "}"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"L", 37}, {"M", 5}, {"A", 3}, {"B", 37}}));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 2}, {"L", 6}, {"M", 1}, {"A", 1}, {"B", 1}}));
    EXPECT_THAT(trial.Actions(), Contains("attention"));
  }
}

}  // namespace
}  // namespace larder
