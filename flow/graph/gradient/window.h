// Where the elements of a view lie, so that gradients can be laid out like their values.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_WINDOW_H_
#define LARDER_FLOW_GRAPH_GRADIENT_WINDOW_H_

#include <vector>

#include "flow/graph/builder.h"
#include "flow/graph/lowering/layout.h"

namespace larder::graph {

struct Window {
  // The earliest value that the view reads without a copy, which may be the view itself.
  Value base;
  // Within a row-major base.
  Layout layout;
};

Window WindowOf(Value x);

// Undoes Transpose(x, order).
Value Untransposed(Value x, const std::vector<int>& order);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_WINDOW_H_
