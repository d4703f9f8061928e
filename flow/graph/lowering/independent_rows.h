// Proving that a batch gives what its parts give.

#ifndef LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_
#define LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_

#include "absl/status/status.h"
#include "flow/graph/ir.h"
#include "flow/graph/lowering/batch_axes.h"

namespace larder::graph {

// OK only if each row of the outputs is certain to depend on no other row of the inputs. Otherwise
// FailedPrecondition, naming the first node that defeats the proof. `graph` is as BatchAxes::Find
// left it.
absl::Status ProveIndependentRows(const Graph& graph, const BatchAxes& axes);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_
