// Builds the scores of an AttentionSpec, and collects the values that they read. A mask that is
// computed for every pair of a query and a key becomes a part of the scores, so that the graph
// stores only what the mask is computed from, such as positions and the padding of each row.

#ifndef LARDER_FLOW_GRAPH_PASSES_FUSION_SCORE_BUILDER_H_
#define LARDER_FLOW_GRAPH_PASSES_FUSION_SCORE_BUILDER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "flow/graph/builder.h"
#include "flow/graph/passes/rewriter.h"

namespace larder::graph {

class ScoreBuilder {
 public:
  // Identifies a register, before the number of inputs is known.
  struct Register {
    bool is_step = false;
    int index = 0;
  };

  // Views of the old graph, in the order in which they lead back from the scores to a node.
  using Views = std::vector<NodeId>;

  // The scores have `shape`. Masks that are `stored` are read whole, instead of being computed.
  enum class Masks : uint8_t { kComputed, kStored };
  ScoreBuilder(Rewriter& rewriter, Dims shape, Masks masks);

  static Register Products() { return {}; }

  // `x` must broadcast to the shape of the scores.
  Register AddInput(Value x);
  // A node of the old graph which, seen through `views`, has the elements of the scores' shape.
  Register AddOperand(NodeId old, const Views& views);
  Register AddStep(MapStep step, absl::Span<const Register> operands);

  // The map may have more registers than a kernel takes.
  MapSpec Finish() const;
  // The map's inputs after the products.
  const std::vector<Value>& inputs() const { return inputs_; }

 private:
  bool IsWorthComputing(const Node& map, const Views& views) const;
  Register AddMap(const Node& map, const Views& views);
  Register AddViewed(Value x, const Views& views);

  Rewriter& rewriter_;
  const Dims shape_;
  const Masks masks_;
  int maps_entered_ = 0;
  std::vector<Value> inputs_;
  std::vector<std::pair<MapStep, std::vector<Register>>> steps_;
  std::map<std::pair<NodeId, Views>, Register> operands_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_FUSION_SCORE_BUILDER_H_
