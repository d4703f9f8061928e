// Splits a mixed graph (see import/mixed_graph.h) into pieces that run one after another. Each
// piece is either a graph for Larder to compile or a list of foreign nodes for ONNX Runtime, and
// becomes one step of a plan.

#ifndef LARDER_FLOW_GRAPH_PLAN_SPLIT_H_
#define LARDER_FLOW_GRAPH_PLAN_SPLIT_H_

#include <compare>
#include <variant>
#include <vector>

#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/ir.h"

namespace larder::graph {

// A value that passes between pieces. If `is_node`, `id` is a NodeId of the mixed graph. Otherwise
// `id` is the ValueId of a model input or of a foreign node's result.
struct BoundaryValue {
  bool is_node = false;
  int id = 0;

  friend std::strong_ordering operator<=>(const BoundaryValue&, const BoundaryValue&) = default;
};

// A piece for ONNX Runtime. `nodes` points into the mixed graph.
struct ForeignPiece {
  std::vector<const ForeignNode*> nodes;
  // In ascending order.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

struct Piece {
  // A Graph here has no dead nodes.
  std::variant<Graph, ForeignPiece> work;
  // An entry for each input and each output of `work`.
  std::vector<BoundaryValue> inputs;
  std::vector<BoundaryValue> outputs;
};

// Where a value of the mixed graph comes from.
BoundaryValue SourceOf(ValueId value, const MixedGraph& mixed);

// Every node runs as early as possible, which minimises the number of foreign pieces. The first
// piece is a graph that takes all of the model's inputs.
std::vector<Piece> SplitIntoPieces(const MixedGraph& mixed, const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PLAN_SPLIT_H_
