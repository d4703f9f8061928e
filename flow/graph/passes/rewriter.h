// The graph traversal that the optimisation passes share. A Rewriter copies a graph node by node,
// and lets a pass's rule replace any node on the way.

#ifndef LARDER_FLOW_GRAPH_PASSES_REWRITER_H_
#define LARDER_FLOW_GRAPH_PASSES_REWRITER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/graph/builder.h"

namespace larder::graph {

class Rewriter {
 public:
  // Returns the replacement for a node of the old graph, or nothing to have the node copied.
  using Rule = absl::FunctionRef<std::optional<Value>(Rewriter&, NodeId)>;

  // The order in which the rule visits the nodes.
  enum class Order : uint8_t { kAsInGraph, kConstantsFirst };

  static absl::StatusOr<Graph> Apply(const Graph& graph, Rule rule,
                                     Order order = Order::kAsInGraph);

  Builder& builder() { return builder_; }

  // The copy or replacement of a node of the old graph that has already been visited.
  Value Copied(NodeId old) const { return copied_[old]; }

  // Adds a node of the old graph to the new one, as happens if the rule returns nothing.
  Value Copy(const Node& node);

  const Node& old_node(NodeId old) const { return old_.nodes[old]; }

  // Returns the input of `old` if `old` is a reshape, and otherwise `old` itself. Empty if either
  // node has more than one use.
  std::optional<NodeId> SoleSource(NodeId old) const;

 private:
  explicit Rewriter(const Graph& old)
      : old_(old), uses_(CountUses(old)), copied_(old.nodes.size(), {builder_, 0}) {}

  const Graph& old_;
  std::vector<int> uses_;
  Builder builder_;
  std::vector<Value> copied_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_REWRITER_H_
