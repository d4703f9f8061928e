// Symbolic execution of a Loop node's body. The body runs on facts (see bag_facts.h) instead of
// tensors, which shows what it computes for a whole family of iterations at once. bag_loop.h uses
// the results to prove that the loop pools bags.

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

// The execution never approximates: it returns Unimplemented for a node whose result is not a known
// kind of fact, and for a branch that the iteration does not decide. A loop is therefore accepted
// only if it really pools bags, however the exporter wrote it.
class Body {
 public:
  struct Padding {
    Value ids;
    int64_t id = 0;
  };

  // `scope` and `graph` must outlive this object.
  Body(Scope& scope, const OnnxGraph& graph) : scope_(scope), graph_(graph) {}

  // Finds the bounds: the vector in which element b is the start of bag b, and element b + 1 is its
  // end. Call this before Run.
  absl::StatusOr<Value> FindBounds(const Facts& inputs, const Iteration& iteration);

  absl::StatusOr<Facts> Run(const Facts& inputs, const Iteration& iteration);

  // The padding id and the ids compared with it. Set once an inner loop has been seen to skip
  // padding.
  const std::optional<Padding>& padding() const { return padding_; }

  // The integer in a Formula, or in a one-element tensor that is known at compile time.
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

  // These return std::monostate if they do not apply to the inputs.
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
  // Caches the results of Lower, so that a node gives the same Value each time the body is run.
  std::map<std::pair<const OnnxNode*, std::vector<NodeId>>, Facts> lowered_;
};

absl::Status NotABag(std::string_view reason);

}  // namespace larder::graph::bag

#endif  // LARDER_FLOW_GRAPH_IMPORT_BAGS_BAG_BODY_H_
