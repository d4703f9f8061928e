#include "flow/model/train/weights/normalizers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "flow/graph/onnx/is_one_of.h"

namespace larder::train {
namespace {

using graph::IsOneOf;
using graph::OnnxNode;
using graph::ValueId;
using Names = std::set<std::string>;

// What a value is computed from.
struct ValueOrigin {
  enum class Kind : uint8_t {
    kConstant,  // Neither inputs nor parameters.
    kWeights,   // Parameters, but no inputs.
    kRaw,       // Inputs, and of the parameters only those that normalise.
    kLearned,
  };

  Kind kind = Kind::kConstant;
  // For kWeights: the parameters, and those of them that the value is inversely proportional to.
  Names weights;
  Names divisors;
  // For kWeights: the parameters were looked up by id or made positive, as a variational model's
  // are.
  bool may_be_variational = false;
  // For kRaw: a weight has been subtracted, and the result has not been scaled yet.
  bool is_centered = false;
  // For kRaw: the value has a new axis of length 1, along which a weight would turn one feature
  // into several.
  bool has_new_axis = false;
};
using Kind = ValueOrigin::Kind;

bool NamesStatistic(const std::string& name) {
  constexpr std::string_view kWords[] = {"mean", "median", "std", "stdev",    "stddev",
                                         "rstd", "invstd", "var", "variance", "iqr",
                                         "min",  "max",    "stat"};
  // These are common names for parameters, but scikit-learn ends what it has fitted in "_".
  constexpr std::string_view kFittedWords[] = {"scale", "center", "range"};
  const std::string last_part = absl::AsciiStrToLower(name.substr(name.find_last_of("./") + 1));
  const std::vector<std::string_view> words = absl::StrSplit(last_part, '_');
  return std::ranges::any_of(words, [&](std::string_view word) {
    if (word.ends_with('s')) word.remove_suffix(1);
    return std::ranges::count(kWords, word) > 0 ||
           (last_part.ends_with('_') && std::ranges::count(kFittedWords, word) > 0);
  });
}

bool AllNameStatistics(const Names& weights) {
  return std::ranges::all_of(weights, NamesStatistic);
}

// Whether the node could compute one statistic from others. This decides for weights whose names
// give no hint. Other operators, such as Exp and Softplus, are how a layer keeps a learned weight
// in its range.
bool CanCombineStatistics(const OnnxNode& node) {
  return IsOneOf(node,
                 {"Identity", "Cast",  "CastLike", "Reshape", "Flatten", "Squeeze",    "Unsqueeze",
                  "Expand",   "Slice", "Split",    "Gather",  "Concat",  "Add",        "Sub",
                  "Mul",      "Div",   "Neg",      "Sqrt",    "Log",     "Reciprocal", "Pow",
                  "Clip",     "Max",   "Min",      "Where",   "Equal",   "Less",       "Greater"});
}

// Walks the main graph once, in order, and notes how each parameter is used.
class NormalizerFinder {
 public:
  NormalizerFinder(const graph::OnnxModel& model, const Names& parameters)
      : model_(model), origins_(model.names.size()) {
    for (const ValueId input : model.graph.inputs) origins_[input].kind = Kind::kRaw;
    for (size_t value = 0; value < model.names.size(); ++value) {
      if (parameters.contains(model.names[value]))
        origins_[value] = {.kind = Kind::kWeights, .weights = {model.names[value]}};
    }
    for (const OnnxNode& node : model.graph.nodes) {
      if (IsOneOf(node, {"Div", "Add", "ReduceSum"}))
        inside_layers_.insert(node.inputs.begin(), node.inputs.end());
    }
    for (const OnnxNode& node : model.graph.nodes) {
      const ValueOrigin result = Visit(node);
      for (const ValueId output : node.outputs) {
        if (output != graph::kAbsent) origins_[output] = result;
      }
    }
  }

  Names Normalizers() && {
    std::erase_if(normalizing_, [&](const std::string& name) { return learning_.contains(name); });
    return std::move(normalizing_);
  }

 private:
  ValueOrigin Visit(const OnnxNode& node) {
    if (IsOneOf(node, {"Shape", "Size"})) return {};
    if (node.op == "CastLike" && !node.inputs.empty() && node.inputs[0] != graph::kAbsent)
      return origins_[node.inputs[0]];
    // Everything that the node reads, taken together.
    ValueOrigin all;
    node.ForEachUse([&](ValueId value) {
      if (value == graph::kAbsent) return;
      const ValueOrigin& origin = origins_[value];
      all.kind = std::max(all.kind, origin.kind);
      all.weights.insert(origin.weights.begin(), origin.weights.end());
      all.divisors.insert(origin.divisors.begin(), origin.divisors.end());
      all.may_be_variational |= origin.may_be_variational;
      all.is_centered |= origin.is_centered;
      all.has_new_axis |= origin.has_new_axis;
    });
    if (all.kind == Kind::kWeights &&
        (CanCombineStatistics(node) || AllNameStatistics(all.weights))) {
      all.may_be_variational |= IsOneOf(node, {"Exp", "Softplus"});
      if (node.op == "Reciprocal") all.divisors = all.weights;
      if (node.op == "Div") all.divisors.merge(Names(SecondOperand(node).weights));
      return all;
    }
    if (all.kind == Kind::kRaw && !all.weights.empty()) return ApplyToRaw(node, all);
    if (!all.weights.empty()) return Learn(all.weights);
    if (node.op == "Unsqueeze") all.has_new_axis = true;
    if (IsOneOf(node, {"Concat", "Squeeze", "Flatten"})) all.has_new_axis = false;
    if (!IsOneOf(node, {"Identity", "Cast", "Reshape"})) all.is_centered = false;
    return all;
  }

  ValueOrigin ApplyToRaw(const OnnxNode& node, const ValueOrigin& all) {
    ValueOrigin result = {.kind = Kind::kRaw, .has_new_axis = all.has_new_axis};
    const bool are_named = AllNameStatistics(all.weights);
    // Per-group statistics that are looked up by id, and are applied to raw values by a later node.
    if (node.op == "Gather" && are_named)
      return {.kind = Kind::kWeights,
              .weights = all.weights,
              .divisors = all.divisors,
              .may_be_variational = true};
    if (are_named && !all.may_be_variational && IsOneOf(node, {"Where", "Sub", "Div", "Pow"})) {
      return Normalize(node, all);
    }
    // A value that fills in missing ones, or a threshold, may be either kind of weight.
    if (IsOneOf(node, {"Where", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal"}))
      return result;
    // Constant folding may have lost a divisor's name, but a divisor of a centred value is taken to
    // have the right shape, since the subtracted mean had.
    const auto fits = [&](const std::string& name) {
      return NamesStatistic(name) || (node.op == "Div" && all.is_centered) ||
             IsPerFeature(name, all);
    };
    if (!std::ranges::all_of(all.weights, fits)) return Learn(all.weights);
    if (IsOneOf(node, {"Clip", "Max", "Min"}) ||
        (IsOneOf(node, {"Sub", "Div"}) && SecondOperand(node).kind == Kind::kWeights)) {
      return Normalize(node, all);
    }
    if (!IsOneOf(node, {"Mul", "Add"})) return Learn(all.weights);
    const bool scales_centered = node.op == "Mul" && all.is_centered;
    const bool is_lone_factor = node.op == "Mul" && all.weights.size() == 1 &&
                                !node.outputs.empty() && !inside_layers_.contains(node.outputs[0]);
    for (const std::string& name : all.weights) {
      const bool divides = node.op == "Mul" && all.divisors.contains(name);
      // In mean + exp(log_std) * noise, the noise may be an input, and both weights are learned.
      const bool is_statistic =
          NamesStatistic(name) && (scales_centered || !all.may_be_variational);
      const bool normalizes = divides || is_statistic ||
                              (is_lone_factor && (all.is_centered || IsFoldedArithmetic(name)));
      (normalizes ? normalizing_ : learning_).insert(name);
      // In gain * (x - mean) / std, the divisor is a statistic although the gain came first.
      if (!normalizes && !scales_centered) result.kind = Kind::kLearned;
    }
    return result;
  }

  ValueOrigin Normalize(const OnnxNode& node, const ValueOrigin& all) {
    normalizing_.insert(all.weights.begin(), all.weights.end());
    return {.kind = Kind::kRaw, .is_centered = node.op == "Sub", .has_new_axis = all.has_new_axis};
  }

  ValueOrigin Learn(const Names& weights) {
    learning_.insert(weights.begin(), weights.end());
    return {.kind = Kind::kLearned};
  }

  ValueOrigin SecondOperand(const OnnxNode& node) const {
    return node.inputs.size() == 2 && node.inputs[1] != graph::kAbsent ? origins_[node.inputs[1]]
                                                                       : ValueOrigin();
  }

  // The TorchScript exporter works out 1 / std itself, and makes up a name for the result. It does
  // the same to a parameter that gets new axes, so only a vector or a number counts.
  bool IsFoldedArithmetic(const std::string& name) const {
    return name.starts_with("onnx::") && model_.weights.at(name).shape.size() <= 1;
  }

  bool IsPerFeature(const std::string& name, const ValueOrigin& raw) const {
    const Shape& shape = model_.weights.at(name).shape;
    const auto long_axes = std::ranges::count_if(shape, [](int64_t size) { return size != 1; });
    return long_axes <= (raw.has_new_axis ? 0 : 1);
  }

  const graph::OnnxModel& model_;
  std::vector<ValueOrigin> origins_;  // By ValueId.
  // The values that are divided, added to or summed.
  std::set<ValueId> inside_layers_;
  // The parameters that normalise somewhere, and those that do something else somewhere.
  Names normalizing_;
  Names learning_;
};

}  // namespace

std::set<std::string> FindNormalizers(const graph::OnnxModel& model,
                                      const std::set<std::string>& parameters) {
  return NormalizerFinder(model, parameters).Normalizers();
}

}  // namespace larder::train
