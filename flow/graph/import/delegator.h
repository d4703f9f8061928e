// During an import, collects the nodes that Larder cannot lower, so that ONNX Runtime can run them.
// These are called foreign nodes. The result is a MixedGraph.

#ifndef LARDER_FLOW_GRAPH_IMPORT_DELEGATOR_H_
#define LARDER_FLOW_GRAPH_IMPORT_DELEGATOR_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/graph/import/hoist_lookups.h"
#include "flow/graph/import/input_shapes.h"
#include "flow/graph/import/mixed_graph.h"
#include "flow/graph/import/scope.h"

namespace larder::graph {

// A foreign node's result becomes an input of the graph if it is a numeric tensor of known rank.
// Any other result is opaque: it gets no binding, so every node that reads it becomes foreign too.
// The constructor's arguments must outlive this object.
class Delegator {
 public:
  // The scope's graph must hold only the model's inputs so far.
  Delegator(Scope& scope, const InputShapes& shapes, const TypeInference& infer,
            const WeightAccessor& read_weight);

  // Makes a node of the main graph foreign. If ONNX Runtime lacks the operator too, the error is
  // deferred, so that Finish can list all such operators.
  absl::Status Take(const OnnxNode& node, std::string reason);

  absl::StatusOr<MixedGraph> Finish() &&;

 private:
  ValueId NewValue() { return next_value_++; }
  std::vector<ValueId> OuterReadsOf(const OnnxNode& node) const;

  absl::StatusOr<std::vector<fallback::ValueType>> Infer(const OnnxNode& node,
                                                         const std::vector<ValueId>& reads);
  void NoteLacking(const OnnxNode& node, const absl::Status& status);
  absl::Status AddForeign(const OnnxNode& original, std::string reason);
  absl::Status Provide(ValueId value);
  void Send(ValueId value, Value tensor);
  absl::StatusOr<Value> Receive(ValueId value);

  bool IsTable(ValueId value) const;
  absl::StatusOr<Hoisted> KeepTablesOutOf(const OnnxNode& node);
  bool IsLookupOfOpaqueIds(const OnnxNode& node);
  absl::Status SplitLookup(const OnnxNode& node);

  Scope& scope_;
  const OnnxModel& model_;
  const InputShapes& shapes_;
  const TypeInference& infer_;
  const WeightAccessor& read_weight_;

  MixedGraph mixed_;
  ValueId next_value_;
  // The node that produces each value of the main graph; null for the model's inputs.
  std::map<ValueId, const OnnxNode*> producers_;
  // The operators that neither Larder nor ONNX Runtime has, the first error about such an operator,
  // and the values that depend on those operators.
  std::set<std::string> lacking_;
  absl::Status first_lack_;
  std::set<ValueId> unknown_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_DELEGATOR_H_
