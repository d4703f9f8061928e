// Records in a program what callers need to know about its inputs beyond types and shapes, such as
// which inputs form bags and whether a batch may be split.

#ifndef LARDER_FLOW_GRAPH_LOWERING_INPUT_FACTS_H_
#define LARDER_FLOW_GRAPH_LOWERING_INPUT_FACTS_H_

#include "flow/graph/ir.h"
#include "flow/program/program.pb.h"

namespace larder::graph {

// Sets the program's bags, each input's row axis and id columns, and whether the rows are
// splittable and independent. The program's first inputs must be the graph's inputs, and the graph
// must have no dead nodes and no fused kernels.
void WriteInputFacts(const Graph& graph, program::Program& program);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_INPUT_FACTS_H_
