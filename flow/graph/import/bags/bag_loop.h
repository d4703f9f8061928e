// PyTorch exports an EmbeddingBag as an ONNX Loop that pools one bag in each iteration. This file
// recognises such a loop and replaces it with a single pooled lookup.

#ifndef LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_LOOP_H_
#define LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_LOOP_H_

#include "absl/status/statusor.h"
#include "flow/graph/import/call.h"

namespace larder::graph {

// Like ApplyRule, for a Loop node. Unimplemented unless the loop provably pools bags of a table's
// rows. The proof executes the loop's body symbolically for every kind of bag: last or not, with
// ids or empty.
absl::StatusOr<Bindings> LowerBagLoop(Scope& scope, const OnnxNode& node, const Bindings& inputs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_LOOP_H_
