// A model computes only what it uses, and computes nothing twice.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/graph_text.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::HasSubstr;

// Draws a model over x[N, S, 4] that reads only a part of its last value. Each block keeps the
// shape, and leaves whole numbers in [-4, 4].
class RandomSequenceModel {
 public:
  explicit RandomSequenceModel(uint32_t seed) : text_(seed) {}

  std::string Text() {
    std::string x = "x";
    for (int64_t blocks = text_.Between(1, 4); blocks > 0; --blocks)
      x = text_.Node("Clip($0, #-4.0, #4.0)", Block(x));
    // The width 13 marks the layer whose rows show whether the selection moved up.
    const std::string wide = text_.Node("MatMul($0, $1)", x, text_.Weight({4, 13}));
    const std::string last =
        text_.Node("MatMul($0, $1)", text_.Node("Abs($0)", wide), text_.Weight({13, 4}));
    std::string outputs = Select(last);
    if (text_.OneIn(6)) {
      absl::StrAppend(&outputs, ", ",
                      text_.OneIn(2) ? wide : text_.Node("ReduceSum($0, #[1])", last));
      keeps_few_steps_ = false;
    }
    return absl::StrCat("(float[N, ", text_.OneIn(2) ? "S" : "6", ", 4] x, int64[N] at) => (",
                        outputs, ") {\n", text_.body(), "}");
  }

  // Whether the last layers are needed for only a few steps.
  bool keeps_few_steps() const { return keeps_few_steps_; }

 private:
  std::string Linear(const std::string& x) {
    return text_.Node("MatMul($0, $1)", x, text_.Weight({4, 4}));
  }

  std::string Heads(const std::string& x, std::string_view order) {
    return text_.Node("Transpose<perm=[$1]>($0)", text_.Node("Reshape($0, #[0,0,2,2])", Linear(x)),
                      order);
  }

  std::string Block(const std::string& x) {
    switch (text_.Between(0, 7)) {
      case 0: {
        const std::string queries = Heads(x, "0,2,1,3");
        const std::string scores = text_.Node("MatMul($0, $1)", queries, Heads(x, "0,2,3,1"));
        const std::string masked =
            text_.OneIn(2) ? text_.Node("Trilu<upper=0>($0)", scores) : scores;
        const std::string mixed = text_.Node("MatMul($0, $1)", masked, Heads(x, "0,2,1,3"));
        return text_.Node("Reshape($0, #[0,0,4])",
                          text_.Node("Transpose<perm=[0,2,1,3]>($0)", mixed));
      }
      case 1: {
        const std::string steps_first = text_.Node("Transpose<perm=[1,0,2]>($0)", x);
        return text_.Node("Transpose<perm=[1,0,2]>($0)", Linear(steps_first));
      }
      case 2:
        return text_.Node("CumSum($0, #$1)", x, text_.Between(0, 2));
      case 3:
        return text_.Node("Sub($0, $1)", x,
                          text_.Node("ReduceMax($0, #[$1])", x, text_.Between(0, 2)));
      case 4: {
        const std::string joined = text_.Node("Concat<axis=2>($0, $1)", x, Linear(x));
        return text_.Node("MatMul($0, $1)", joined, text_.Weight({8, 4}));
      }
      case 5: {
        // Reshaped without a transposition, the steps are scattered over the result.
        const std::string swapped = text_.Node("Transpose<perm=[0,2,1]>($0)", x);
        return text_.Node("Reshape($0, $1)", swapped, text_.Node("Shape($0)", x));
      }
      default:
        return text_.Node("Add($0, $1)", x,
                          text_.Node("Add($0, $1)", Linear(x), text_.Weight({4})));
    }
  }

  std::string Select(const std::string& x) {
    const int64_t choice = text_.Between(0, 8);
    keeps_few_steps_ = choice <= 4;
    const auto at_each_row = [&](std::string_view shape) {
      return text_.Node("Expand($0, #[$1])", text_.Node("Unsqueeze(at, #[1,2])"), shape);
    };
    switch (choice) {
      case 0:
        return text_.Node("Gather<axis=1>($0, #$1)", x, text_.Between(-2, 1));
      case 1:
        return text_.Node("Slice($0, #[1], #[5], #[1], #[2])", x);
      case 2:
        return text_.Node("Gather<axis=1>($0, #[3,-1])", x);
      case 3:
        return text_.Node("GatherElements<axis=1>($0, $1)", x, at_each_row("1,1,4"));
      case 4:
        return text_.Node("GatherND<batch_dims=1>($0, $1)", x, text_.Node("Unsqueeze(at, #[1])"));
      case 5:
        return text_.Node("Slice($0, #[-1], #[-9], #[$1], #[-2])", x, text_.Between(0, 2));
      case 6:
        return text_.Node("Gather<axis=$1>($0, #0)", x, 2 * text_.Between(0, 1));
      case 7:
        return text_.Node("GatherElements<axis=1>($0, $1)", x, text_.Node("ArgMax<axis=1>(x)"));
      default:
        return text_.Node("Gather<axis=1>($0, at)", x);
    }
  }

  GraphText text_;
  bool keeps_few_steps_ = false;
};

bool HasLayerOverAllSteps(Trial& trial, Way way) {
  const std::string program = trial.Load(way).value()->DescribeProgram();
  return absl::StrContains(program, "[N*S, 13]") || absl::StrContains(program, "[N*6, 13]");
}

TEST(SelectionTest, OnlyTheSelectedStepsAreComputed) {
  for (const uint32_t seed : Seeds(120)) {
    RandomSequenceModel model(seed);
    const std::string text = model.Text();
    SCOPED_TRACE(text);
    Trial trial(text);
    for (const int64_t rows : {1, 3, 40})
      LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}, {"S", 7}}));
    if (model.keeps_few_steps()) {
      EXPECT_FALSE(HasLayerOverAllSteps(trial, Way::kCpu))
          << trial.Load().value()->DescribeProgram();
    }
    EXPECT_TRUE(HasLayerOverAllSteps(trial, Way::kCpuUnoptimized));
  }
}

TEST(SelectionTest, IdsAndIndicesAreStillChecked) {
  Trial trial(R"((int64[N, 6] ids, int64[N, 1] at) => (y) {
      rows = Gather($table[5,4], ids)
      all = MatMul(rows, $w[4,4])
      y = GatherND<batch_dims=1>(all, at)
  })");
  const auto run = [&](int64_t last_id, int64_t at) {
    return trial
        .Run({Tensor::Of<int64_t>({1, 6}, {0, 1, 2, 3, 4, last_id}),
              Tensor::Of<int64_t>({1, 1}, {at})})
        .status();
  };
  LARDER_EXPECT_OK(run(4, 5));
  EXPECT_THAT(run(77, 0).message(), HasSubstr("77"));
  EXPECT_FALSE(run(4, 6).ok());
}

int64_t CountActions(Trial& trial, std::string_view prefix, Way way = Way::kCpu) {
  return std::ranges::count_if(
      trial.Actions(way), [&](const std::string& action) { return action.starts_with(prefix); });
}

TEST(MergingTest, LayersThatShareAnInputAndAnActivationBecomeOne) {
  for (const uint32_t seed : Seeds(30)) {
    GraphText text(seed);
    std::vector<std::string> outputs;
    std::vector<std::string> kinds;
    for (int64_t layers = text.Between(2, 6); layers > 0; --layers) {
      const std::string input = text.OneIn(4) ? "other" : "x";
      const int64_t width = text.Between(1, 70);
      std::string y = text.Node("MatMul($0, $1)", input, text.Weight({5, width}));
      if (text.OneIn(2)) y = text.Node("Add($0, $1)", y, text.Weight({width}));
      const bool relu = text.OneIn(2);
      outputs.push_back(relu ? text.Node("Relu($0)", y) : y);
      if (const std::string kind = absl::StrCat(input, relu); std::ranges::count(kinds, kind) == 0)
        kinds.push_back(kind);
    }
    SCOPED_TRACE(text.body());
    Trial trial(absl::StrCat("(float[N, 2, 5] x, float[N, 2, 5] other) => (",
                             absl::StrJoin(outputs, ", "), ") {\n", text.body(), "}"));
    for (const int64_t rows : {1, 70}) LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}}));
    EXPECT_EQ(CountActions(trial, "dense"), std::ssize(kinds));
    EXPECT_EQ(CountActions(trial, "matmul", Way::kCpuUnoptimized), std::ssize(outputs));
  }
}

TEST(MergingTest, SlicesThatAreJoinedInOrderNeedNoCopyEach) {
  for (const uint32_t seed : Seeds(60)) {
    GraphText text(seed);
    const int64_t cut = text.Between(1, 2);
    const int64_t length = text.Between(1, 2);
    const int64_t stacked = text.Between(-1, 3);
    std::vector<int64_t> starts = {0, length, 2 * length};
    const bool in_order = !text.OneIn(3);
    if (!in_order) starts[text.Between(0, 2)] = text.Between(0, 4);
    const std::string x = text.Node("CumSum(x, #$0)", cut);
    std::vector<std::string> parts;
    for (const int64_t start : starts) {
      const std::string part =
          text.Node("Slice($3, #[$0], #[$1], #[$2])", start, start + length, cut, x);
      parts.push_back(stacked < 0 ? part : text.Node("Unsqueeze($0, #[$1])", part, stacked));
    }
    const std::string y =
        text.Node("Concat<axis=$1>($0)", absl::StrJoin(parts, ", "), text.Between(0, 2));
    SCOPED_TRACE(text.body());
    Trial trial(absl::StrCat("(float[N, 6, 7] x) => (", y, ") {\n", text.body(), "}"));
    for (const int64_t rows : {1, 40}) LARDER_EXPECT_OK(trial.CompareAt({{"N", rows}}));
    if (in_order) {
      EXPECT_LT(CountActions(trial, "copy"), 3);
    }
    EXPECT_EQ(CountActions(trial, "copy", Way::kCpuUnoptimized), 3);
  }
}

TEST(MergingTest, PartsThatAreJoinedTwiceAreNotCopiedOneByOne) {
  const auto copies = [](std::string_view second) {
    Trial trial(absl::StrCat(R"((float[N, 2, 4] x) => (y, z) {
        a = Neg(x)   b = Abs(x)   c = Relu(x)
        y = Concat<axis=1>(a, b, c)
        fa = Flatten(a)   fb = Flatten(b)   fc = Flatten(c)
        z = )",
                             second, "}"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
    return CountActions(trial, "copy");
  };
  EXPECT_EQ(copies("Concat<axis=1>(fa, fb, fc)"), 1);
  EXPECT_EQ(copies("Concat<axis=1>(fa, fc, fb)"), 3);
  EXPECT_EQ(copies("Concat<axis=2>(a, b, c)"), 3);
}

TEST(MergingTest, AMaskTimesLookedUpRowsIsAWeightedLookup) {
  const auto actions = [](int masks) {
    Trial trial(absl::StrCat("(int64[N, S] ids, float[N, ", masks, R"(, S] mask) => (y) {
        rows = Gather($table[5,4], ids)
        y = MatMul(mask, rows)
    })"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 6}}));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}, {"S", 0}}, Reference::kUnoptimized));
    return trial.Actions().size();
  };
  EXPECT_EQ(actions(1), 1);
  EXPECT_EQ(actions(2), 2);
}

TEST(MergingTest, LookupsMergeIfTheyShareTheirTableAndIds) {
  const auto lookups = [](std::string_view second, Way way = Way::kCpu) {
    Trial trial(absl::StrCat(R"((int64[N, 3] ids, int64[N, 3] others) => (y, z) {
        y = Gather($table[5,4], ids)
        rows = )",
                             second, " z = ReduceSum(rows, #[1]) }"));
    LARDER_EXPECT_OK(trial.CompareAt({{"N", 3}}));
    return CountActions(trial, "lookup", way);
  };
  EXPECT_EQ(lookups("Gather(table, ids)"), 1);
  EXPECT_EQ(lookups("Gather(table, ids)", Way::kCpuUnoptimized), 2);
  EXPECT_EQ(lookups("Gather(table, others)"), 2);
  EXPECT_EQ(lookups("Gather($second[5,4], ids)"), 2);
}

}  // namespace
}  // namespace larder
