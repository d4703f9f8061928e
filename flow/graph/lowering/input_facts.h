// What a program tells its callers about its inputs, beyond their types and shapes.

#ifndef LARDER_FLOW_GRAPH_LOWERING_INPUT_FACTS_H_
#define LARDER_FLOW_GRAPH_LOWERING_INPUT_FACTS_H_

#include "flow/graph/ir.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// Sets the program's bags, each input's row axis and ids, and what can be proved of its rows. The
// program's inputs start with the graph's, and the graph has no dead nodes.
void WriteInputFacts(const Graph& graph, program::Program& program);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_INPUT_FACTS_H_
