// Proving that requests may be merged into one batch.

#ifndef LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_
#define LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/graph/ir.h"
#include "flow/signature.h"

namespace larder::graph {

// OK only if Signature::independent_rows is certain to hold of the graph with these bags, for
// requests of one row or more. Otherwise FailedPrecondition, naming the first input or node that
// defeats the proof.
absl::Status ProveIndependentRows(Graph graph, absl::Span<const BagSpec> bags);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_
