#ifndef LARDER_FLOW_GRAPH_LOWERING_LOWER_H_
#define LARDER_FLOW_GRAPH_LOWERING_LOWER_H_

#include "flow/graph/ir.h"
#include "flow/graph/target.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// Places a graph that has no dead nodes and writes it as a program, all but its guards. Constant
// nodes go to the init section.
program::Program Lower(const Graph& graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_LOWER_H_
