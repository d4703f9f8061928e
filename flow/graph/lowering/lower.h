// The compiler's last step, which turns a graph into a program: it assigns nodes to the host or the
// device, orders them, gives their values buffers, and writes the instructions.

#ifndef LARDER_FLOW_GRAPH_LOWERING_LOWER_H_
#define LARDER_FLOW_GRAPH_LOWERING_LOWER_H_

#include "flow/graph/ir.h"
#include "flow/graph/target.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// The graph must have no dead nodes. Constant nodes go to the program's init section. The caller
// adds the program's guards and input facts.
program::Program Lower(const Graph& graph, const Target& target);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_LOWER_H_
