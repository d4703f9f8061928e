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

// The rows are what the outputs' first axes count. These are readings of the shapes, and prove
// nothing.
struct RowAxesReadings {
  // To try the proof on, the most likely first. A fixed length may recur on other axes by chance.
  std::vector<RowAxes> candidates;
  // For a graph of which none is proved. Where the outputs do not lead back to an input's axis, it
  // has the first, unless another is named for the batch.
  RowAxes unproved;
};

RowAxesReadings FindRowAxes(const Graph& graph, absl::Span<const BagSpec> bags);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_ROW_AXES_H_
