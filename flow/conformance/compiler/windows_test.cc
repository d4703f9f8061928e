// Convolutions and pools, against ONNX Runtime.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/dice.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

struct DrawnWindows {
  std::string sizes;
  std::string attributes;
  // The input's spatial axes, of which the first may be S, and a length for S.
  std::string lengths;
  int steps = 0;
  int opset = 22;
};

DrawnWindows DrawWindows(Dice& dice, bool is_pool) {
  const int rank = dice.Pick({1, 1, 2, 2, 3});
  const bool pads_itself = dice.OneIn(4);
  std::vector<int> sizes, strides, dilations, lengths, pads(2 * rank);
  for (int axis = 0; axis < rank; ++axis) {
    const int size = sizes.emplace_back(dice.Between(1, 3));
    strides.push_back(dice.Between(1, pads_itself ? size : 3));
    dilations.push_back(pads_itself ? 1 : dice.Between(1, 2));
    lengths.push_back((size - 1) * dilations.back() + dice.Pick({1, 1, 2, 5}));
    // Each window of a pool needs an element that is not padding.
    const int most = is_pool ? (dilations.back() == 1 ? size - 1 : 0) : 2;
    for (const int end : {axis, rank + axis}) pads[end] = dice.OneIn(2) ? dice.Between(0, most) : 0;
  }
  const auto list = [](const std::vector<int>& numbers) { return absl::StrJoin(numbers, ", "); };
  DrawnWindows drawn = {.sizes = list(sizes), .lengths = list(lengths), .steps = lengths[0]};
  drawn.attributes =
      absl::StrFormat("kernel_shape = [%s], strides = [%s], ", drawn.sizes, list(strides));
  if (std::ranges::max(dilations) > 1) {
    absl::StrAppend(&drawn.attributes, "dilations = [", list(dilations), "], ");
  } else if (dice.OneIn(2)) {
    drawn.opset = 17;
  }
  if (pads_itself) {
    absl::StrAppend(&drawn.attributes, "auto_pad = \"",
                    dice.Pick({"SAME_UPPER", "SAME_LOWER", "VALID"}), "\"");
  } else {
    absl::StrAppend(&drawn.attributes, "pads = [", list(pads), "]",
                    is_pool && dice.OneIn(2) ? ", ceil_mode = 1" : "");
  }
  if (dice.OneIn(2)) drawn.lengths.replace(0, 1, "S");
  return drawn;
}

void ExpectWindowsAgree(const DrawnWindows& windows, int channels, std::string_view node) {
  const std::string text = absl::StrFormat(
      R"(<ir_version: 10, opset_import: ["" : %d]> g (float[N, %d, %s] x) => (y) { y = %s })",
      windows.opset, channels, windows.lengths, node);
  SCOPED_TRACE(text);
  Trial trial(text);
  const bool may_fall_back = absl::StrContains(node, "count_include_pad") && windows.opset >= 19 &&
                             absl::StrContains(windows.sizes, ",");
  if (may_fall_back) trial.AllowFallback();
  LARDER_ASSERT_OK(trial.CompareAt({{"N", 1}, {"S", windows.steps}}));
  LARDER_ASSERT_OK(trial.CompareAt({{"N", 19}, {"S", windows.steps + 3}}));
  const auto model = trial.Load().value();
  EXPECT_TRUE(model->signature().independent_rows) << model->RowDependence();
  EXPECT_TRUE(may_fall_back || absl::StrContains(model->DescribeProgram(), "in tiles of N:"));
}

TEST(Windows, ConvolveAsOnnxRuntimeDoes) {
  for (const uint32_t seed : Seeds(50)) {
    Dice dice(seed);
    const DrawnWindows windows = DrawWindows(dice, /*is_pool=*/false);
    const int groups = dice.Pick({1, 1, 3});
    const int channels = dice.Between(1, 3);
    const int outputs = groups * dice.Between(1, 3);
    ExpectWindowsAgree(windows, groups * channels,
                       absl::StrFormat("Conv<group = %d, %s>(x, $w[%d, %d, %s]%s)", groups,
                                       windows.attributes, outputs, channels, windows.sizes,
                                       dice.OneIn(3) ? "" : absl::StrFormat(", $b[%d]", outputs)));
  }
}

TEST(Windows, PoolAsOnnxRuntimeDoes) {
  for (const uint32_t seed : Seeds(50)) {
    Dice dice(seed);
    const DrawnWindows windows = DrawWindows(dice, /*is_pool=*/true);
    const std::string node =
        dice.OneIn(5)
            ? dice.Pick({"GlobalAveragePool", "GlobalMaxPool"})
            : absl::StrCat(
                  dice.Pick({"MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, "}),
                  windows.attributes, ">");
    ExpectWindowsAgree(windows, dice.Between(1, 3), node + "(x)");
  }
}

TEST(Windows, PoolNormsAndMaskedHistories) {
  Trial trial(R"(<ir_version: 8, opset_import: ["" : 17]> g (float[2, 1, 3] x) => (a, b, c, d) {
      a = GlobalMaxPool(x)  b = MaxPool<kernel_shape = [2]>(x)
      c = GlobalLpPool(x)  d = GlobalLpPool<p = 3>(x) })");
  LARDER_EXPECT_OK(
      trial.Compare({Tensor::Of<float>({2, 1, 3}, {-INFINITY, -INFINITY, -INFINITY, 1, -2, 3})}));
}

TEST(Windows, RefuseWhatDoesNotFit) {
  const auto refused = [](std::string_view cause) {
    return StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr(std::string(cause)));
  };
  const auto load = [](std::string_view node) {
    return Trial(absl::StrCat("(float[N, 2, 4] x) => (y) { y = ", node, " }")).Load();
  };
  EXPECT_THAT(load("Conv(x, $w[1, 3, 1])"), refused("channels"));
  EXPECT_THAT(load("Conv(x, $w[1, 2, 1, 1])"), refused("does not fit"));
  EXPECT_THAT(load("Conv<group = 2>(x, $w[3, 1, 1])"), refused("'group'"));
  EXPECT_THAT(load("Conv<strides = [0]>(x, $w[1, 2, 1])"), refused("'strides'"));
  EXPECT_THAT(load("MaxPool<kernel_shape = [5]>(x)"), refused("longer than"));
  Trial varying("(float[N, 2, S] x) => (y) { y = Conv(x, $w[1, 2, 3]) }");
  EXPECT_THAT(varying.Run(varying.MakeInputs({{"N", 1}, {"S", 2}}).value()),
              refused("longer than"));
}

TEST(Windows, LeaveImagesToOnnxRuntime) {
  Trial trial("(float[N, 16, 224, 224] x) => (y) { y = Conv(x, $w[1, 16, 3, 3]) }");
  trial.AllowFallback();
  EXPECT_THAT(trial.Load().value()->FallbackOperators(), ElementsAre("Conv"));
}

}  // namespace
}  // namespace larder
