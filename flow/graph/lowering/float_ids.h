// Some models take ids in a floating-point input and cast them to integers. This analysis finds the
// input columns that hold such ids, whose values must reach the model unrounded.

#ifndef LARDER_FLOW_GRAPH_LOWERING_FLOAT_IDS_H_
#define LARDER_FLOW_GRAPH_LOWERING_FLOAT_IDS_H_

#include <vector>

#include "flow/graph/ir.h"

namespace larder::graph {

// Returns TensorSpec::holds_ids for each of the graph's inputs. If a column cannot be traced
// through a node, all columns of the node's operand are marked.
std::vector<std::vector<bool>> FindFloatIds(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_FLOAT_IDS_H_
