// What the rules in rules/training_rules.cc need and collect during one import for training (see
// training_mode.h).

#ifndef LARDER_FLOW_GRAPH_IMPORT_TRAINING_STATE_H_
#define LARDER_FLOW_GRAPH_IMPORT_TRAINING_STATE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flow/graph/builder.h"
#include "flow/graph/evaluator.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// The values belong to the builder of the import's Scope.
struct TrainingState {
  // Whether the graph is for a step, and not for evaluation.
  bool is_step = false;
  // In a step, the input from which random numbers are made.
  std::optional<Value> noise_key;

  // The number of nodes so far that draw random numbers in a step.
  int64_t draws = 0;
  // Whether a node that is in training mode has been seen.
  bool is_training_file = false;
  bool uses_batch_statistics = false;
  // In a step, the latest value of each running statistic, by the node of its weight.
  std::map<NodeId, Value> statistics;

  // In evaluation: the bounds of each uniform draw, the probability that each comparison of such a
  // draw holds, and the masks that have been replaced by their probabilities.
  std::map<NodeId, std::pair<float, float>> uniform_bounds;
  std::map<NodeId, Value> probabilities;
  std::set<NodeId> masks;
};

// Like Import, with the rules for training. Calls `finish` with the complete graph, before its dead
// nodes are removed.
absl::StatusOr<Graph> ImportWithTrainingRules(
    const OnnxModel& model, const WeightAccessor& read_weight, bool is_step,
    absl::FunctionRef<void(const TrainingState&, Graph&)> finish);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_TRAINING_STATE_H_
