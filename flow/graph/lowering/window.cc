#include "flow/graph/lowering/window.h"

#include <optional>
#include <ranges>
#include <utility>

#include "flow/graph/layout_ops.h"

namespace larder::graph {

StridedWindow WindowOf(Value x) {
  const auto whole = [](Value base) {
    return StridedWindow{base, Layout::Contiguous(0, base.shape())};
  };
  std::vector<Value> views;
  for (; x.node().IsView(); x = x.input(0)) views.push_back(x);
  StridedWindow window = whole(x);
  for (const Value view : std::views::reverse(views)) {
    const Node& node = view.node();
    if (const auto* transpose = node.As<TransposeOp>()) {
      window.layout = window.layout.Transposed(transpose->order);
    } else if (const auto* slice = node.As<SliceOp>()) {
      window.layout = window.layout.Sliced(*slice, node.shape);
    } else if (node.Is<BroadcastOp>()) {
      window.layout = window.layout.Stretched(node.shape);
    } else if (std::optional<Layout> reshaped = window.layout.Reshaped(node.shape)) {
      window.layout = *std::move(reshaped);
    } else {
      window = whole(view);
    }
  }
  return window;
}

Value Untransposed(Value x, const std::vector<int>& order) {
  std::vector<int> back(order.size());
  for (int axis = 0; axis < x.rank(); ++axis) back[order[axis]] = axis;
  return Transpose(x, std::move(back));
}

}  // namespace larder::graph
