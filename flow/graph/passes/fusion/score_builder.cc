#include "flow/graph/passes/fusion/score_builder.h"

#include <cstdint>
#include <ranges>

#include "device/kernel_check.h"
#include "flow/graph/layout_ops.h"
#include "flow/graph/math_ops.h"
#include "flow/graph/passes/head_views.h"

namespace larder::graph {
namespace {

// A constant mask of up to this many elements is computed once, when the model is loaded.
constexpr int64_t kLargestStoredMask = int64_t{1} << 20;

// The axis of `before` that a reshape to `after` leaves as `axis`.
std::optional<int> AxisBeforeReshape(const Dims& before, const Dims& after, int axis) {
  const Dim inside = Product(absl::MakeConstSpan(after).subspan(axis + 1));
  for (int source = 0; source < std::ssize(before); ++source) {
    if (before[source] == after[axis] &&
        Product(absl::MakeConstSpan(before).subspan(source + 1)) == inside) {
      return source;
    }
  }
  return std::nullopt;
}

}  // namespace

ScoreBuilder::ScoreBuilder(Rewriter& rewriter, Dims shape, Masks masks)
    : rewriter_(rewriter), shape_(std::move(shape)), masks_(masks) {}

ScoreBuilder::Register ScoreBuilder::AddInput(Value x) {
  inputs_.push_back(BroadcastTo(x, shape_));
  return {.index = static_cast<int>(inputs_.size())};
}

ScoreBuilder::Register ScoreBuilder::AddStep(MapStep step, absl::Span<const Register> operands) {
  steps_.emplace_back(step, std::vector(operands.begin(), operands.end()));
  return {.is_step = true, .index = static_cast<int>(steps_.size()) - 1};
}

ScoreBuilder::Register ScoreBuilder::AddOperand(NodeId old, const Views& views) {
  Views longer = views;
  for (; rewriter_.old_node(old).IsView(); old = rewriter_.old_node(old).inputs[0])
    longer.push_back(old);
  if (const auto known = operands_.find({old, longer}); known != operands_.end())
    return known->second;
  const Node& node = rewriter_.old_node(old);
  const Register result = node.Is<MapSpec>() && IsWorthComputing(node, longer)
                              ? AddMap(node, longer)
                              : AddViewed(rewriter_.Copied(old), longer);
  operands_.emplace(std::pair(old, longer), result);
  return result;
}

// Whether the map has an element for each query and each key.
bool ScoreBuilder::IsWorthComputing(const Node& map, const Views& views) const {
  if (masks_ == Masks::kStored || maps_entered_ >= kMaxMapRegisters ||
      (map.constant && ProvablyAtMost(Product(map.shape), kLargestStoredMask))) {
    return false;
  }
  const auto reaches_map = [&](int scores_axis) {
    std::optional<int> axis = scores_axis;
    // The reshape that AddViewed ends with.
    const Dims& outermost = views.empty() ? map.shape : rewriter_.old_node(views.front()).shape;
    if (shape_ != outermost) axis = AxisBeforeReshape(outermost, shape_, *axis);
    for (const NodeId id : views) {
      if (!axis.has_value()) return false;
      const Node& view = rewriter_.old_node(id);
      const Dims& before = rewriter_.old_node(view.inputs[0]).shape;
      if (const auto* transpose = view.As<TransposeOp>()) axis = transpose->order[*axis];
      if (view.Is<ReshapeOp>()) axis = AxisBeforeReshape(before, view.shape, *axis);
      if (axis.has_value() && before[*axis] == 1) return false;
    }
    return axis.has_value();
  };
  const int rank = static_cast<int>(shape_.size());
  return reaches_map(rank - 2) && reaches_map(rank - 1);
}

ScoreBuilder::Register ScoreBuilder::AddMap(const Node& map, const Views& views) {
  ++maps_entered_;
  std::vector<Register> registers;
  for (const NodeId input : map.inputs) registers.push_back(AddOperand(input, views));
  for (const MapStep& step : map.As<MapSpec>()->steps) {
    if (step.op == MapOp::kPosition) {
      Dims line(map.shape.size(), 1);
      line[step.integer] = map.shape[step.integer];
      const Value positions = Positions(rewriter_.builder(), line, static_cast<int>(step.integer));
      registers.push_back(AddViewed(BroadcastTo(positions, map.shape), views));
      continue;
    }
    std::vector<Register> operands;
    for (int i = 0; i < OperandCountOf(step.op); ++i)
      operands.push_back(registers[step.operands[i]]);
    registers.push_back(AddStep(step, operands));
  }
  return registers.back();
}

ScoreBuilder::Register ScoreBuilder::AddViewed(Value x, const Views& views) {
  if (x.element_count() == 1) return AddInput(Reshape(x, {}));
  for (const NodeId view : std::views::reverse(views)) x = ApplyView(rewriter_.old_node(view), x);
  return AddInput(SplitAxes(x, shape_));
}

MapSpec ScoreBuilder::Finish() const {
  MapSpec map = {.input_types = {DType::kFloat32}};
  for (const Value& input : inputs_) map.input_types.push_back(input.type());
  const int first_step = static_cast<int>(map.input_types.size());
  for (const auto& [step, operands] : steps_) {
    MapStep& placed = map.steps.emplace_back(step);
    for (size_t i = 0; i < operands.size(); ++i) {
      placed.operands[i] = operands[i].index + (operands[i].is_step ? first_step : 0);
    }
  }
  return map;
}

}  // namespace larder::graph
