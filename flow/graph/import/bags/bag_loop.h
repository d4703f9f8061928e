// Turning the loop that an EmbeddingBag is exported as into one pooled lookup.

#ifndef LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_LOOP_H_
#define LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_LOOP_H_

#include "absl/status/statusor.h"
#include "flow/graph/import/call.h"

namespace larder::graph {

// As ApplyRule, for a Loop node. Unimplemented unless the loop provably pools bags of a table's
// rows: its body is run on symbols for every kind of bag, first or last, full or empty.
absl::StatusOr<Bindings> LowerBagLoop(Scope& scope, const OnnxNode& node, const Bindings& inputs);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_LOOP_H_
