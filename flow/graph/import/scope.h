// The state of an import: the graph that is being built, and the binding of each ONNX value, which
// is the node or sequence of nodes that represents the value in that graph.

#ifndef LARDER_FLOW_GRAPH_IMPORT_SCOPE_H_
#define LARDER_FLOW_GRAPH_IMPORT_SCOPE_H_

#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/graph/builder.h"
#include "flow/graph/evaluator.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// A sequence whose length is known when the model is compiled.
using TensorList = std::vector<Value>;

// A sequence that a loop made: the items lie along the first axis of one tensor.
struct TensorStack {
  Value items;
};

using Binding = std::variant<Value, TensorList, TensorStack>;

struct TrainingState;

// One scope serves a model and all its subgraphs. The model and `training` must outlive the scope.
class Scope {
 public:
  Scope(const OnnxModel& model, WeightAccessor read_weight, TrainingState* training = nullptr)
      : model_(model),
        training_(training),
        evaluator_(std::move(read_weight)),
        bindings_(model.names.size()) {}

  const OnnxModel& model() const { return model_; }
  Builder& builder() { return builder_; }
  Evaluator& evaluator() { return evaluator_; }
  // Null unless the import is for training.
  TrainingState* training() { return training_; }

  // Does nothing for kAbsent.
  void Bind(ValueId id, Binding binding);

  // A weight's node is created when the weight is first looked up. Unimplemented for a value that
  // has no binding and is not a weight that Larder's kernels can read.
  absl::StatusOr<Binding> Find(ValueId id);
  absl::StatusOr<Value> FindTensor(ValueId id);

 private:
  const OnnxModel& model_;
  TrainingState* training_;
  Builder builder_;
  Evaluator evaluator_;
  std::vector<std::optional<Binding>> bindings_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_SCOPE_H_
