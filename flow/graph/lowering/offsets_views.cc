#include "flow/graph/lowering/offsets_views.h"

#include <algorithm>

namespace larder::graph {
namespace {

using OptionalView = std::optional<OffsetsView>;

bool IsIndexType(DType type) { return type == DType::kInt64 || type == DType::kInt32; }

bool IsZero(const Graph& graph, const Node& node) {
  if (node.IsView()) return IsZero(graph, graph.nodes[node.inputs[0]]);
  const auto* map = node.As<MapSpec>();
  const auto keeps_zero = [](const MapStep& step) {
    return step.op == MapOp::kCast ||
           (step.op == MapOp::kConstant && step.integer == 0 && step.real == 0);
  };
  return map != nullptr && std::ranges::all_of(map->steps, keeps_zero) &&
         std::ranges::all_of(node.inputs,
                             [&](NodeId id) { return IsZero(graph, graph.nodes[id]); });
}

// A reshape may only add and drop axes of length 1.
OptionalView Reshaped(const Node& node, const Node& operand, OffsetsView view) {
  const Dims& from = operand.shape;
  const Dims& to = node.shape;
  const auto is_long = [](const Dim& length) { return length != 1; };
  const Dim before = Product(absl::MakeConstSpan(from).first(view.axis));
  if (std::ranges::count_if(from, is_long) != std::ranges::count_if(to, is_long))
    return std::nullopt;
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (to[axis] != from[view.axis] || Product(absl::MakeConstSpan(to).first(axis)) != before)
      continue;
    view.axis = axis;
    return view;
  }
  return std::nullopt;
}

OptionalView Sliced(const SliceOp& slice, OffsetsView view) {
  for (int axis = 0; axis < std::ssize(slice.starts); ++axis) {
    const std::optional<int64_t> start = slice.starts[axis].constant();
    if (!start.has_value() || slice.steps[axis] != 1) return std::nullopt;
    if (axis == view.axis) {
      view.start += *start;
    } else {
      view.line += static_cast<int>(*start);
    }
  }
  return view;
}

// Allows casts, and `cumsum(lengths) - lengths`.
OptionalView Mapped(const MapSpec& map, std::vector<OptionalView> registers) {
  for (const MapStep& step : map.steps) {
    if (!IsIndexType(step.type) || (step.op != MapOp::kCast && step.op != MapOp::kSub))
      return std::nullopt;
    OptionalView result = registers[step.operands[0]];
    if (step.op == MapOp::kSub) {
      const OptionalView& last = registers[step.operands[1]];
      if (!result.has_value() || !last.has_value() || !result->is_summed || last->is_summed ||
          result->input != last->input || result->line != last->line ||
          result->axis != last->axis || --result->start != last->start) {
        return std::nullopt;
      }
    }
    registers.push_back(result);
  }
  return registers.back();
}

OptionalView ViewOf(const Graph& graph, const Node& node, const std::vector<OptionalView>& views) {
  if (const auto* map = node.As<MapSpec>()) {
    std::vector<OptionalView> operands;
    operands.reserve(node.inputs.size());
    for (const NodeId input : node.inputs) operands.push_back(views[input]);
    return Mapped(*map, std::move(operands));
  }
  OptionalView view = node.inputs.empty() ? std::nullopt : views[node.inputs.back()];
  if (!view.has_value()) return std::nullopt;
  const Node& first = graph.nodes[node.inputs[0]];
  if (node.Is<ReshapeOp>()) return Reshaped(node, first, *view);
  if (const auto* slice = node.As<SliceOp>()) return Sliced(*slice, *view);
  const auto* concat = node.As<ConcatOp>();
  if (const auto* transpose = node.As<TransposeOp>()) {
    view->axis = static_cast<int>(std::ranges::find(transpose->order, view->axis) -
                                  transpose->order.begin());
  } else if (node.Is<CumSumSpec>() && view->axis == 1 && view->start == 0 && !view->is_summed) {
    view->is_summed = true;
    view->start = 1;
  } else if (concat != nullptr && concat->axis == view->axis && node.inputs.size() == 2 &&
             view->is_summed && view->start == 1 && IsZero(graph, first) &&
             (first.shape[view->axis] == 1 ||
              first.shape[view->axis] == Min(1, node.shape[view->axis]))) {
    view->start = 0;
  } else {
    return std::nullopt;
  }
  return view;
}

}  // namespace

std::optional<int> EntryAxisOf(const Node& input) {
  if (!IsIndexType(input.type) || input.rank() == 0 || input.rank() > 2) return std::nullopt;
  if (input.rank() == 1) return 0;
  const auto is_fixed = [&](int axis) { return input.shape[axis].constant().has_value(); };
  if (is_fixed(0)) return 1;
  return is_fixed(1) ? std::optional(0) : std::nullopt;
}

std::vector<std::optional<OffsetsView>> FindOffsetsViews(const Graph& graph) {
  std::vector<OptionalView> views(graph.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (!node.Is<InputOp>()) {
      views[id] = ViewOf(graph, node, views);
    } else if (const std::optional<int> axis = EntryAxisOf(node)) {
      views[id] = {.input = id, .axis = *axis};
    }
  }
  return views;
}

}  // namespace larder::graph
