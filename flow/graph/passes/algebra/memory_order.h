// Finds the order in which the axes of a view lie in memory, and reorders a view's axes so that its
// transposes cancel.

#ifndef LARDER_FLOW_GRAPH_PASSES_ALGEBRA_MEMORY_ORDER_H_
#define LARDER_FLOW_GRAPH_PASSES_ALGEBRA_MEMORY_ORDER_H_

#include <optional>
#include <vector>

#include "flow/graph/builder.h"

namespace larder::graph {

// Some or all of a value's axes. A list of all axes is an order as in TransposeOp.
using AxisOrder = std::vector<int>;

// The axes of `x` whose length is not 1, from the outermost in memory to the innermost. They ascend
// unless `x` is a view of a transpose.
AxisOrder MemoryOrderOf(Value x);

// Adds the axes of `shape` that `order` lacks. They go to the front, but not before a leading axis
// 0, since only a buffer that starts with the batch axis can be cut into tiles.
AxisOrder Completed(const AxisOrder& order, const Dims& shape);

AxisOrder Inverted(const AxisOrder& order);

Dims PermutedDims(const Dims& dims, const AxisOrder& order);

// For a reshape of `from` to `to` that is followed by a transpose to `order`: the transpose of
// `from` that gives the same elements. Empty if `order` parts axes that the reshape has split.
std::optional<AxisOrder> OrderBeforeReshape(const Dims& from, const Dims& to,
                                            const AxisOrder& order);

// Equal to Transpose(x, order), but moves the transpose up through the views that `x` is made of,
// to meet an earlier transpose.
Value Permuted(Value x, const AxisOrder& order);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_ALGEBRA_MEMORY_ORDER_H_
