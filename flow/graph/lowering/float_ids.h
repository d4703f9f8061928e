// Finding the floating-point inputs that a graph casts to ids.

#ifndef LARDER_FLOW_GRAPH_LOWERING_FLOAT_IDS_H_
#define LARDER_FLOW_GRAPH_LOWERING_FLOAT_IDS_H_

#include <vector>

#include "flow/graph/ir.h"

namespace larder::graph {

// TensorSpec::holds_ids for each of the graph's inputs. Where a position cannot be followed, all
// positions of the operand are marked.
std::vector<std::vector<bool>> FindFloatIds(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_FLOAT_IDS_H_
