// Finds where a value repeats itself. A value that is computed only from broadcast operands, such
// as a user's features beside each candidate, is the same at every position of some factors.

#ifndef LARDER_FLOW_GRAPH_PASSES_ALGEBRA_REPEATS_H_
#define LARDER_FLOW_GRAPH_PASSES_ALGEBRA_REPEATS_H_

#include <deque>
#include <optional>
#include <vector>

#include "flow/graph/builder.h"
#include "flow/graph/passes/algebra/factors.h"

namespace larder::graph {

// The graph must outlive this object, and may grow meanwhile.
class Repeats {
 public:
  explicit Repeats(const Graph& graph) : graph_(graph) {}

  // The factors along which the node's value is certain not to change, the outermost first. No two
  // are adjacent. The result stays valid as long as this object.
  const std::vector<Factor>& Of(NodeId id);

  // The same for a node that need not be in the graph, if its inputs are.
  std::vector<Factor> Find(const Node& node);

  // The parts of the node's repeats that lie in `factor`, counted within it.
  std::vector<Factor> Along(NodeId id, const Factor& factor);

 private:
  std::vector<Factor> FindAlongAxis(const Node& node, int axis);

  const Graph& graph_;
  std::deque<std::vector<Factor>> known_;
};

// Undoes the broadcast behind a view: returns `x` with the length 1 along `factor`, which is a part
// of its repeats. Empty if more than views lie between `x` and the broadcast.
std::optional<Value> WithoutRepeats(Value x, const Factor& factor);

// The same for any node, which is applied to what its inputs hold once. One axis must hold `piece`.
std::optional<Value> ApplyOnce(Value x, const Factor& piece);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_ALGEBRA_REPEATS_H_
