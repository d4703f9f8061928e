// Builds the graph of a training program from a model's graph, with the inputs and outputs that
// ports.proto describes.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_TRAINING_GRAPH_H_
#define LARDER_FLOW_GRAPH_GRADIENT_TRAINING_GRAPH_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/builder.h"
#include "flow/graph/gradient/lookup_rules.h"
#include "flow/graph/gradient/loss.h"
#include "flow/graph/gradient/ports.pb.h"

namespace larder::graph {

// The weights that a step changes.
struct ChangingWeights {
  std::set<std::string> tables;
  // The shapes of those that become inputs: the dense weights and the running statistics.
  std::map<std::string, Dims> inputs;
  std::set<std::string> statistics;
};

// Borrows the constructor's arguments.
class TrainingGraph {
 public:
  // Copies `model`, and adds the tasks' losses. In a step's graph, the outputs that the tasks do
  // not take are the new values of the statistics.
  TrainingGraph(const Graph& model, absl::Span<const TaskScores> tasks,
                const ChangingWeights& weights);

  // Adds the outputs of a step. Fails as Backpropagate does.
  absl::StatusOr<TrainingPorts> AddGradients();

  absl::StatusOr<Graph> Finished();

 private:
  // Adds an input with a number for each row and task.
  Value AddTaskInput(const std::string& name);
  Value Copy(const Node& node);
  // Puts a vector of each task end to end (axis 0) or side by side (axis 1).
  Value Joined(Value LossTerms::* term, int axis) const;
  uint32_t OutputFor(Value x);
  void Describe(const RowGradients& gradients, TrainingPorts::Rows& rows);

  const Graph& model_;
  const absl::Span<const TaskScores> tasks_;
  const ChangingWeights& weights_;
  Builder builder_;
  std::vector<Value> copies_;  // By the model's node.
  std::map<std::string, Value> weight_inputs_;
  std::set<NodeId> trained_;
  std::vector<LossTerms> losses_;
  std::map<NodeId, uint32_t> outputs_;
};

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_TRAINING_GRAPH_H_
