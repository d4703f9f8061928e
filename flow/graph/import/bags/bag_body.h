// Running the body of a loop on facts instead of tensors.

#ifndef LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_BODY_H_
#define LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_BODY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/import/bags/bag_facts.h"
#include "flow/graph/import/scope.h"

namespace larder::graph::bag {

using Facts = std::vector<Fact>;

// Every step is exact: a node that gives no fact, or a branch that the iteration does not decide,
// is Unimplemented. So a loop is taken for a bag only if it is one, however it is spelled.
class Body {
 public:
  struct Padding {
    Value ids;
    int64_t id = 0;
  };

  // Both outlive this.
  Body(Scope& scope, const OnnxGraph& graph) : scope_(scope), graph_(graph) {}

  // Finds the vector whose element b is where bag b starts, and b + 1 where it ends. Comes first.
  absl::StatusOr<Value> FindBounds(const Facts& inputs, const Iteration& iteration);

  absl::StatusOr<Facts> Run(const Facts& inputs, const Iteration& iteration);

  // Set once an inner loop has left ids out.
  const std::optional<Padding>& padding() const { return padding_; }

  // The one integer in a formula or in a tensor that is known now.
  std::optional<Dim> NumberOf(const Fact& fact);

 private:
  struct Cursor {
    Dim position;
    bool at_padding = false;
  };

  absl::StatusOr<Facts> RunGraph(const OnnxGraph& graph, const Facts& inputs);
  absl::StatusOr<Facts> FactsOf(const std::vector<ValueId>& values);
  absl::StatusOr<Facts> RunNode(const OnnxNode& node, Facts inputs);
  absl::StatusOr<Facts> RunIf(const OnnxNode& node, const Facts& inputs);
  absl::StatusOr<Facts> RunInnerLoop(const OnnxNode& node, const Facts& inputs);
  absl::StatusOr<Facts> Lower(const OnnxNode& node, const Facts& inputs);

  // These give the monostate where they do not apply.
  absl::StatusOr<Fact> Derive(const OnnxNode& node, const Facts& inputs);
  absl::StatusOr<Fact> Compute(const OnnxNode& node, Facts inputs);
  absl::StatusOr<Fact> Lift(const OnnxNode& node, Facts inputs);
  absl::StatusOr<Fact> Gather(const OnnxNode& node, const Facts& inputs);
  Fact Slice(const Facts& inputs);
  Fact Pool(const OnnxNode& node, const Facts& inputs, Pooling pooling);
  Fact Divide(const Facts& inputs) const;
  Fact CompareId(const Fact& id, const Fact& other);
  Fact ReadBound(Value vector, const Dim& position, int rank);

  Scope& scope_;
  const OnnxGraph& graph_;
  Iteration iteration_;
  std::optional<Cursor> cursor_;
  bool finding_bounds_ = false;
  std::optional<Value> bounds_;
  std::optional<Padding> padding_;
  std::map<ValueId, Fact> facts_;
  // So that a node gives the same Value in every run.
  std::map<std::pair<const OnnxNode*, std::vector<NodeId>>, Facts> lowered_;
};

absl::Status NotABag(std::string_view reason);

}  // namespace larder::graph::bag

#endif  // LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_BODY_H_
