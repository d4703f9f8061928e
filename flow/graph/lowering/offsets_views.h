// Finds the nodes that are a run of an integer input's entries, or of their running sums. Such a
// node can be the offsets of a bag: a model may take offsets, or lengths that it sums, and either
// for one table or stacked for several.

#ifndef LARDER_FLOW_GRAPH_LOWERING_OFFSETS_VIEWS_H_
#define LARDER_FLOW_GRAPH_LOWERING_OFFSETS_VIEWS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "flow/graph/ir.h"

namespace larder::graph {

// Position i along the node's `axis` is entry `start + i` of a line of the input. If `is_summed`,
// it is the sum of the entries before that one. The node's other axes go through consecutive lines.
struct OffsetsView {
  NodeId input = 0;
  int line = 0;
  int axis = 0;
  int64_t start = 0;
  bool is_summed = false;
};

// The axis along which the lines of an input run. Empty unless the input is a vector of integers,
// or a matrix with a fixed number of lines.
std::optional<int> EntryAxisOf(const Node& input);

// Returns an element for each node of the graph.
std::vector<std::optional<OffsetsView>> FindOffsetsViews(const Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_LOWERING_OFFSETS_VIEWS_H_
