// Recurrent layers as exporters write them, against ONNX Runtime.

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/testing/status_matchers.h"
#include "flow/conformance/compiler/dice.h"
#include "flow/conformance/compiler/seeds.h"
#include "flow/conformance/compiler/trial.h"

namespace larder {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The text of a layer over `steps[S, N, depth]`, whose outputs are `all`, `last` and perhaps
// `cell`.
struct RecurrentText {
  int directions() const { return direction == "bidirectional" ? 2 : 1; }

  std::string Text() const {
    const int columns = width * (op == "LSTM" ? 4 : (op == "GRU" ? 3 : 1));
    const char* const state = has_state ? "state" : "\"\"";
    // Small weights keep rounding errors from growing with every step.
    return absl::StrFormat(
        R"(w = Mul($w0[%1$d, %2$d, %3$d], #0.125)  r = Mul($r0[%1$d, %2$d, %4$d], #0.0625)
           b = Mul($b0[%1$d, %5$d], #0.25)
           n = Shape<end = 1>(ids)  size = Concat<axis = 0>(#[%1$d], n, #[%4$d])
           state = Expand($h0[%1$d, 1, %4$d], size)
           all, last%6$s = %7$s<hidden_size = %4$d, direction = "%8$s"%9$s>(
               steps, w, r, %10$s, %11$s, %12$s%13$s)
        )",
        directions(), columns, depth, width, 2 * columns, op == "LSTM" ? ", cell" : "", op,
        direction, attributes, has_bias ? "b" : "\"\"", has_lengths ? "lengths" : "\"\"", state,
        op == "LSTM" ? absl::StrCat(", ", state) : "");
  }

  std::string op = "GRU";
  std::string direction = "forward";
  std::string attributes;
  int depth = 3;
  int width = 5;
  bool has_bias = true;
  bool has_lengths = false;
  bool has_state = false;
};

// `rest` computes the outputs from the layer's, and may use `rows[N, S, directions * width]`.
std::string RecurrentModel(const RecurrentText& layer, std::string_view outputs,
                           std::string_view rest) {
  // ONNX Runtime's RNN leaves the last state of an empty sequence unwritten.
  return absl::StrFormat(
      R"((int64[N, S] ids, int64[N] counts) => (%s) {
           items = Gather($table[5, %d], ids)  steps = Transpose<perm = [1, 0, 2]>(items)
           least = Max(counts, #%d)  lengths = Cast<to = 6>(least)
           %s
           %s
           rows = Transpose<perm = [1, 0, 2]>(joined)
           %s })",
      outputs, layer.depth, layer.op == "RNN" ? 1 : 0, layer.Text(),
      layer.directions() == 1
          ? "joined = Squeeze(all, #[1])"
          : "apart = Transpose<perm = [0, 2, 1, 3]>(all)  joined = Reshape(apart, #[0, 0, -1])",
      rest);
}

std::vector<std::string> RecurrentKernelsOf(Trial& trial, Way way = Way::kCpu) {
  std::vector<std::string> actions = trial.Actions(way);
  std::erase_if(actions, [](std::string_view action) {
    return !action.ends_with("steps}") && !action.ends_with("last}");
  });
  return actions;
}

RecurrentText DrawRecurrentLayer(Dice& dice) {
  RecurrentText layer = {.op = dice.Pick({"GRU", "GRU", "LSTM", "LSTM", "RNN"}),
                         .direction = dice.Pick({"forward", "forward", "reverse", "bidirectional"}),
                         .depth = dice.Between(1, 9),
                         .width = dice.Pick({1, 4, 16, 23}),
                         .has_bias = !dice.OneIn(4),
                         .has_lengths = dice.OneIn(2),
                         .has_state = dice.OneIn(2)};
  if (layer.op == "GRU" && dice.OneIn(2)) layer.attributes = ", linear_before_reset = 1";
  if (layer.op == "RNN" && dice.OneIn(2)) {
    layer.attributes = layer.directions() == 1 ? R"(, activations = ["Relu"])"
                                               : R"(, activations = ["Relu", "Relu"])";
  }
  return layer;
}

constexpr std::string_view kLastState = "h = Transpose<perm = [1, 0, 2]>(last)";
constexpr std::string_view kGatheredStep = R"(
    at = Sub(counts, #1)  column = Reshape(at, #[-1, 1, 1])  wide = Shape<start = 2>(rows)
    shape = Concat<axis = 0>(#[1, 1], wide)  index = Expand(column, shape)
    y = GatherElements<axis = 1>(rows, index) )";

TEST(RecurrentLayers, MatchOnnxRuntimeAndKeepRowsApart) {
  for (const uint32_t seed : Seeds(60)) {
    Dice dice(seed);
    const RecurrentText layer = DrawRecurrentLayer(dice);
    const std::string rest = absl::StrCat(
        dice.Pick<std::string_view>({"y = Identity(rows)", "y = Gather<axis = 1>(rows, #-1)",
                                     "y = Gather<axis = 1>(rows, #0)", "y = Gather(joined, #-1)",
                                     "y = Gather<axis = 1>(rows, #-2)", kGatheredStep}),
        " ", kLastState,
        layer.op == "LSTM" ? " c = Transpose<perm = [1, 0, 2]>(cell)" : " c = Neg(h)");
    const std::string text =
        RecurrentModel(layer, dice.Pick({"y", "y", "h", "y, h", "y, c", "h, c"}), rest);
    SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", text));
    Trial trial(text);
    LARDER_ASSERT_OK(trial.CompareAt({{"N", 1}, {"S", 4}}));
    LARDER_ASSERT_OK(trial.CompareAt({{"N", dice.Pick({5, 130})}, {"S", 6}}));
    const auto model = trial.Load().value();
    EXPECT_TRUE(model->signature().independent_rows) << model->RowDependence();
    EXPECT_THAT(model->DescribeProgram(), HasSubstr("in tiles of N:"));
  }
}

TEST(RecurrentLayers, WriteOnlyTheStatesThatAreRead) {
  const auto kernels = [](const RecurrentText& layer, std::string_view outputs,
                          std::string_view rest) {
    Trial trial(RecurrentModel(layer, outputs, absl::StrCat(rest, " ", kLastState)));
    return RecurrentKernelsOf(trial);
  };
  const RecurrentText lstm = {.op = "LSTM"};
  const RecurrentText padded = {.has_lengths = true};
  constexpr std::string_view kLastStep = "y = Gather<axis = 1>(rows, #-1)";
  EXPECT_THAT(kernels({}, "h", ""), ElementsAre("gru{last}"));
  EXPECT_THAT(kernels({}, "y, h", kLastStep), ElementsAre("gru{last}"));
  EXPECT_THAT(kernels(lstm, "y", kLastStep), ElementsAre("lstm{last}"));
  EXPECT_THAT(kernels({}, "y", kGatheredStep), ElementsAre("gru{last}"));
  EXPECT_THAT(kernels({.direction = "reverse"}, "y", "y = Gather<axis = 1>(rows, #0)"),
              ElementsAre("gru{reverse last}"));
  EXPECT_THAT(kernels(lstm, "rows, h", ""), ElementsAre("lstm{steps}"));
  EXPECT_THAT(kernels(padded, "rows, h", ""), ElementsAre("gru{steps}"));
  // The last step of a short row is padding, not its last state.
  EXPECT_THAT(kernels(padded, "y", kLastStep), ElementsAre("gru{steps}"));

  Trial trial(RecurrentModel({}, "y", kLastStep));
  EXPECT_THAT(RecurrentKernelsOf(trial, Way::kCpuUnoptimized), ElementsAre("gru{steps}"));
}

TEST(RecurrentLayers, StackWithoutCopies) {
  Trial trial(RecurrentModel({}, "y", R"(
      w2 = Mul($w1[1, 16, 5], #0.25)  r2 = Mul($r1[1, 16, 4], #0.125)
      upper = LSTM<hidden_size = 4, activations = ["Sigmoid", "Tanh", "Tanh"]>(joined, w2, r2)
      squeezed = Squeeze(upper, #[1])  scores = MatMul(squeezed, $out[4, 2])
      y = Transpose<perm = [1, 0, 2]>(scores))"));
  LARDER_EXPECT_OK(trial.CompareAt({{"N", 70}, {"S", 9}}));
  EXPECT_THAT(trial.Load().value()->DescribeProgram(), HasSubstr("in tiles of N:"));
  EXPECT_THAT(trial.Actions(), ::testing::Contains("copy").Times(::testing::Le(2)));  // The states.
}

TEST(RecurrentLayers, SaturateAsOnnxRuntimeDoes) {
  for (const char* layer :
       {"GRU<hidden_size = 2>(x, $w[1, 6, 1], $r[1, 6, 2])",
        "GRU<hidden_size = 2, linear_before_reset = 1>(x, $w[1, 6, 1], $r[1, 6, 2], $b[1, 12])",
        "LSTM<hidden_size = 2>(x, $w[1, 8, 1], $r[1, 8, 2], $b[1, 16])",
        "RNN<hidden_size = 2>(x, $w[1, 2, 1], $r[1, 2, 2])"}) {
    Trial trial(absl::StrCat("(float[2, 4, 1] x) => (y) { y = ", layer, " }"));
    const Tensor x = Tensor::Of<float>({2, 4, 1}, {NAN, INFINITY, -INFINITY, 1e30F, 1, 1, NAN, 1});
    LARDER_EXPECT_OK(trial.Compare({x})) << layer;
  }
}

TEST(RecurrentLayers, RefuseBadLengthsAndShapes) {
  Trial trial(RecurrentModel({.has_lengths = true}, "rows", ""));
  const Tensor ids = Tensor::Of<int64_t>({1, 2}, {0, 1});
  EXPECT_THAT(trial.Run({ids, Integers({3})}),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("length is 3")));
  EXPECT_THAT(trial.Run({ids.Rows(0, 0), Integers({})}), IsOk());
  EXPECT_THAT(trial.Run({Tensor::Of<int64_t>({1, 0}, {}), Integers({0})}),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("the sequence is empty")));
  EXPECT_THAT(Trial("(float[S, N, 2] x) => (y) { y = GRU(x, $w[1, 8, 2], $r[1, 9, 3]) }").Load(),
              StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("'W' is [1, 8, 2]")));
}

TEST(RecurrentLayers, LeaveRareAttributesToOnnxRuntime) {
  for (const char* attributes : {", clip = 0.5", R"(, activations = ["HardSigmoid", "Tanh"],
                                    activation_alpha = [0.2], activation_beta = [0.5])"}) {
    Trial trial(RecurrentModel({.attributes = attributes}, "rows", ""));
    trial.AllowFallback();
    LARDER_ASSERT_OK(trial.CompareAt({{"N", 3}, {"S", 4}}));
    EXPECT_THAT(trial.Load().value()->FallbackOperators(), ElementsAre("GRU"));
  }
}

TEST(RecurrentLayers, DoNotProveRowsThatAreStepsIndependent) {
  Trial trial(R"((float[N, 4] x) => (y) {
      r = Unsqueeze(x, #[1])  all = GRU<hidden_size = 2>(r, $w[1, 6, 4], $u[1, 6, 2])
      y = Reshape(all, #[-1, 2]) })");
  EXPECT_FALSE(trial.Load().value()->signature().independent_rows);
  EXPECT_FALSE(absl::StrContains(trial.Load().value()->DescribeProgram(), "in tiles"));
}

}  // namespace
}  // namespace larder
