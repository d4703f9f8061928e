// Proves that a model has independent rows: the outputs for each input row depend only on that row.
// A batch of such a model can be split, or merged with other batches, without changing the results.

#ifndef LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_
#define LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_

#include "absl/status/status.h"
#include "flow/graph/ir.h"
#include "flow/graph/lowering/batch_axes.h"

namespace larder::graph {

// OK only if each row of the outputs is certain to depend on no other row of the inputs. Otherwise
// FailedPrecondition, naming the first node at which the proof fails. BatchAxes::Find must have
// rewritten `graph`.
absl::Status ProveIndependentRows(const Graph& graph, const BatchAxes& axes);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_INDEPENDENT_ROWS_H_
