// Accessors for the subgraphs of If and Loop nodes. The returned pointers are valid as long as the
// node is.

#ifndef LARDER_FLOW_GRAPH_IMPORT_SUBGRAPH_H_
#define LARDER_FLOW_GRAPH_IMPORT_SUBGRAPH_H_

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Both return InvalidArgument unless the subgraph's inputs and outputs match the node's.
absl::StatusOr<const OnnxGraph*> BranchOf(const OnnxNode& node, bool condition);
absl::StatusOr<const OnnxGraph*> BodyOf(const OnnxNode& node);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_SUBGRAPH_H_
