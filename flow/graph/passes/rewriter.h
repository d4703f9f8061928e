// Copying a graph node by node, replacing some on the way.

#ifndef LARDER_FLOW_GRAPH_PASSES_REWRITER_H_
#define LARDER_FLOW_GRAPH_PASSES_REWRITER_H_

#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/graph/builder.h"

namespace larder::graph {

class Rewriter {
 public:
  // Returns what stands for a node of the old graph, or nothing to have it copied.
  using Rule = absl::FunctionRef<std::optional<Value>(Rewriter&, NodeId)>;

  static absl::StatusOr<Graph> Apply(const Graph& graph, Rule rule);

  Builder& builder() { return builder_; }

  // What stands for an earlier node of the old graph.
  Value Copied(NodeId old) const { return copied_[old]; }

  const Node& old_node(NodeId old) const { return old_.nodes[old]; }

  // The old node that `old` is a reshape of, or `old`, provided that each has just one use.
  std::optional<NodeId> SoleSource(NodeId old) const;

 private:
  explicit Rewriter(const Graph& old) : old_(old), uses_(CountUses(old)) {}

  Value Copy(const Node& node);

  const Graph& old_;
  std::vector<int> uses_;
  Builder builder_;
  std::vector<Value> copied_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_REWRITER_H_
