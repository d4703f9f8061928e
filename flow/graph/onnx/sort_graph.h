// Sorts the nodes of an ONNX graph topologically, since files do not always list them in order.

#ifndef LARDER_FLOW_GRAPH_ONNX_SORT_GRAPH_H_
#define LARDER_FLOW_GRAPH_ONNX_SORT_GRAPH_H_

#include "absl/status/status.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Drops the nodes that no output needs, and puts each remaining node after the nodes whose results
// it reads, moving as few as possible. Subgraphs are left as they are. InvalidArgument for a cycle.
absl::Status SortGraph(OnnxGraph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_SORT_GRAPH_H_
