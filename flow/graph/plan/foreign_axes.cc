// The lists follow the operators' specifications. An operator that derives a scale from its whole
// input, such as DynamicQuantizeLinear or DynamicQuantizeMatMul, must never be listed.

#include "flow/graph/plan/foreign_axes.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <variant>
#include <vector>

#include "flow/graph/onnx/is_one_of.h"

namespace larder::graph {
namespace {

// All inputs broadcast together.
constexpr auto kElementwise = std::to_array<std::string_view>({
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Cast",
    "Cosh",
    "Equal",
    "Identity",
    "RegexFullMatch",
    "Shrink",
    "Sinh",
    "StringConcat",
    "Tan",
    "Where",
    "ai.onnx.ml.Binarizer",
    "ai.onnx.ml.CategoryMapper",
    "ai.onnx.ml.LabelEncoder",
    "com.microsoft.BiasGelu",
    "com.microsoft.FastGelu",
    "com.microsoft.Gelu",
    "com.microsoft.QLinearAdd",
    "com.microsoft.QLinearLeakyRelu",
    "com.microsoft.QLinearMul",
    "com.microsoft.QLinearSigmoid",
    "com.microsoft.QLinearWhere",
    "com.microsoft.QuickGelu",
});

// Elementwise in the first input, while the others hold scales.
constexpr auto kQuantizers = std::to_array<std::string_view>({
    "DequantizeLinear",
    "QuantizeLinear",
    "com.microsoft.DequantizeLinear",
    "com.microsoft.QuantizeLinear",
});

// These operators work separately on each vector along the first input's last axis.
constexpr auto kLineByLine = std::to_array<std::string_view>({
    "MatMulInteger",
    "QLinearMatMul",
    "ai.onnx.ml.ArrayFeatureExtractor",
    "ai.onnx.ml.Imputer",
    "ai.onnx.ml.Scaler",
    "com.microsoft.FusedGemm",
    "com.microsoft.MatMulBnb4",
    "com.microsoft.MatMulIntegerToFloat",
    "com.microsoft.MatMulNBits",
    "com.microsoft.QGemm",
});

// An operator whose first axis is a batch axis, in its results and in the inputs at these
// positions.
struct BatchFirst {
  std::string_view op;
  std::array<int, 3> inputs = {};
};

constexpr auto kBatchFirst = std::to_array<BatchFirst>({
    {"AveragePool"},
    {"Conv"},
    {"ConvInteger"},
    {"ConvTranspose"},
    {"GlobalAveragePool"},
    {"GlobalLpPool"},
    {"GlobalMaxPool"},
    {"GroupNormalization"},
    {"InstanceNormalization"},
    {"LRN"},
    {"LpPool"},
    {"MaxPool"},
    {"QLinearConv"},
    {"ai.onnx.ml.LinearClassifier"},
    {"ai.onnx.ml.LinearRegressor"},
    {"ai.onnx.ml.Normalizer"},
    {"ai.onnx.ml.SVMClassifier"},
    {"ai.onnx.ml.SVMRegressor"},
    {"ai.onnx.ml.TreeEnsemble"},
    {"ai.onnx.ml.TreeEnsembleClassifier"},
    {"ai.onnx.ml.TreeEnsembleRegressor"},
    {"com.microsoft.FusedConv"},
    {"com.microsoft.QLinearAveragePool"},
    {"com.microsoft.QLinearGlobalAveragePool"},
    {"com.microsoft.Attention", {0, 3}},
    {"com.microsoft.EmbedLayerNormalization", {0, 1, 7}},
    {"com.microsoft.MultiHeadAttention", {0, 1, 2}},
    {"com.microsoft.SkipLayerNormalization", {0, 1}},
    {"com.microsoft.SkipSimplifiedLayerNormalization", {0, 1}},
});

constexpr auto kRecurrent = std::to_array<std::string_view>({"GRU", "LSTM", "RNN"});

int64_t IntAttribute(const OnnxNode& node, std::string_view name, int64_t absent = 0) {
  const auto found = node.attributes.find(name);
  const auto* value =
      found == node.attributes.end() ? nullptr : std::get_if<int64_t>(&found->second);
  return value == nullptr ? absent : *value;
}

// Maps an input's position to the input's axis that corresponds to a given axis of the result. An
// unlisted input gives the same values to every position of the result's axis.
using AxesByInput = std::map<int, int>;

AxesByInput Broadcasting(absl::Span<const ForeignOperand> inputs, ForeignOperand result, int axis) {
  AxesByInput axes;
  for (const ForeignOperand& input : inputs)
    axes[input.position] = axis - (result.rank - input.rank);
  return axes;
}

// Empty if the operator may mix the positions of this axis of the result.
AxesByInput Correspond(const OnnxNode& node, absl::Span<const ForeignOperand> inputs,
                       ForeignOperand result, int axis) {
  const auto first = std::ranges::find(inputs, 0, &ForeignOperand::position);
  const int first_rank = first == inputs.end() ? 0 : first->rank;
  if (IsElementwise(node)) return Broadcasting(inputs, result, axis);
  if (IsOneOf(node, kQuantizers)) return {{0, axis}};
  if (IsOneOf(node, kLineByLine) && IntAttribute(node, "transA") == 0 &&
      first_rank == result.rank && axis < result.rank - 1) {
    return {{0, axis}};
  }
  if (node.op == "com.microsoft.FusedMatMul" && IntAttribute(node, "transBatchA") == 0 &&
      IntAttribute(node, "transBatchB") == 0 && first_rank > 1 &&
      std::ranges::count(inputs, 1, &ForeignOperand::rank) == 0) {
    if (axis < result.rank - 2) return Broadcasting(inputs, result, axis);
    if (axis == result.rank - 2 && IntAttribute(node, "transA") == 0) return {{0, first_rank - 2}};
  }
  // These work along one axis, which for a softmax of an old opset takes in all later ones.
  if (IsOneOf(node, {"com.microsoft.QLinearConcat", "com.microsoft.QLinearSoftmax"})) {
    const int64_t along = IntAttribute(node, "axis", /*absent=*/-1);
    const int64_t mixed = along < 0 ? along + result.rank : along;
    const bool is_apart = node.op == "com.microsoft.QLinearConcat" ? axis != mixed : axis < mixed;
    return is_apart ? Broadcasting(inputs, result, axis) : AxesByInput();
  }
  if (node.op == "ai.onnx.ml.OneHotEncoder" && axis < first_rank) return {{0, axis}};
  if (node.op == "com.microsoft.GatherBlockQuantized" && IntAttribute(node, "gather_axis") == 0)
    return {{1, axis}};
  // The inputs are the steps at 0, the sequences' lengths at 4, and the first states at 5 and 6.
  if (IsOneOf(node, kRecurrent) && IntAttribute(node, "layout") == 0 &&
      axis == (result.position == 0 ? 2 : 1)) {
    return {{0, 1}, {4, 0}, {5, 1}, {6, 1}};
  }
  // MaxPool's second result holds positions in the whole batch, and Attention's has another layout.
  const auto* const batched = std::ranges::find(kBatchFirst, node.op, &BatchFirst::op);
  if (batched == kBatchFirst.end() || axis != 0 || first_rank < 2 ||
      (IsOneOf(node, {"MaxPool", "com.microsoft.Attention"}) && result.position > 0)) {
    return {};
  }
  AxesByInput axes;
  for (const int position : batched->inputs) axes[position] = 0;
  return axes;
}

}  // namespace

bool IsElementwise(const OnnxNode& node) { return IsOneOf(node, kElementwise); }

ForeignOp DescribeForeign(const OnnxNode& node, absl::Span<const ForeignOperand> inputs,
                          ForeignOperand result) {
  ForeignOp op{.reads_floats_as_ids =
                   IsOneOf(node, {"Cast", "If", "Loop", "OneHot", "Scan", "ai.onnx.ml.LabelEncoder",
                                  "ai.onnx.ml.OneHotEncoder"})};
  for (int axis = 0; axis < result.rank; ++axis) {
    const AxesByInput by_position = Correspond(node, inputs, result, axis);
    if (by_position.empty()) continue;
    for (const ForeignOperand& input : inputs) {
      const auto found = by_position.find(input.position);
      const bool exists =
          found != by_position.end() && found->second >= 0 && found->second < input.rank;
      op.input_axes[axis].push_back(exists ? found->second : ForeignOp::kNoAxis);
    }
  }
  return op;
}

}  // namespace larder::graph
