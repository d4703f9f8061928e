// Cutting a mixed graph into pieces that run one after another.

#ifndef LARDER_FLOW_GRAPH_PLAN_SPLIT_H_
#define LARDER_FLOW_GRAPH_PLAN_SPLIT_H_

#include <compare>
#include <variant>
#include <vector>

#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/ir.h"

namespace larder::graph {

// What passes between pieces: a node of the mixed graph, or an input of the model or result of a
// foreign node.
struct Handover {
  bool is_node = false;
  int id = 0;

  friend std::strong_ordering operator<=>(const Handover&, const Handover&) = default;
};

// Points into the mixed graph.
struct ForeignPiece {
  std::vector<const ForeignNode*> nodes;
  // In ascending order.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

struct Piece {
  // A graph has no dead nodes.
  std::variant<Graph, ForeignPiece> work;
  // For each of its inputs and outputs.
  std::vector<Handover> inputs;
  std::vector<Handover> outputs;
};

// Where a value of the mixed graph comes from.
Handover SourceOf(ValueId value, const MixedGraph& mixed);

// Every node runs as early as it can, so the foreign pieces are as few as can be. The first piece
// is a graph that takes all of the model's inputs.
std::vector<Piece> SplitIntoPieces(const MixedGraph& mixed, const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PLAN_SPLIT_H_
