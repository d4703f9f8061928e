// A view, such as a slice or a transpose, reads another tensor's elements without copying them.
// This file finds which tensor a view reads and with what offset and strides, so that passes can
// tell how a kernel will read the view, and its gradient can be given the same memory layout.

#ifndef LARDER_FLOW_GRAPH_LOWERING_WINDOW_H_
#define LARDER_FLOW_GRAPH_LOWERING_WINDOW_H_

#include <vector>

#include "flow/graph/builder.h"
#include "flow/graph/lowering/layout.h"

namespace larder::graph {

struct StridedWindow {
  // The earliest value in the chain of views that can be read without a copy. It may be the view
  // itself.
  Value base;
  // Where the view's elements lie in `base`, if `base` is stored in row-major order.
  Layout layout;
};

StridedWindow WindowOf(Value x);

// Undoes Transpose(x, order).
Value Untransposed(Value x, const std::vector<int>& order);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_WINDOW_H_
