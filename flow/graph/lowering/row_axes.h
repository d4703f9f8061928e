// Finding the axis of each input that counts the rows of a batch.

#ifndef LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_
#define LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/signature.h"

namespace larder::graph {

// TensorSpec::row_axis for each of the graph's inputs.
using RowAxes = std::vector<std::optional<int>>;

// The rows are what the outputs' first axes count. Where those cannot be traced to the inputs, the
// inputs' first axes are taken for the rows. This is a reading of the shapes, and proves nothing.
RowAxes FindRowAxes(const Graph& graph, absl::Span<const BagSpec> bags);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_
