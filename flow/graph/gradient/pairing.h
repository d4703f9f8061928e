// Pairs tasks with a model's outputs and their columns, by the rules in task.h.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_PAIRING_H_
#define LARDER_FLOW_GRAPH_GRADIENT_PAIRING_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/gradient/task.h"
#include "flow/graph/ir.h"

namespace larder::graph {

// The scores of one task.
struct TaskScores {
  Loss loss = Loss::kBinaryCrossEntropy;
  size_t output = 0;  // A position among the graph's outputs.
  // Counted over all axes but the first.
  int64_t column = 0;
  int64_t columns = 1;
  // Whether a softmax's candidates are the batch's rows, so that each row's own is the right one.
  bool is_in_batch = false;
};

// Returns each task's scores, and removes the outputs that no task takes from `graph`, though not
// their nodes. InvalidArgument, with the outputs' names and shapes, if the tasks do not fit them.
absl::StatusOr<std::vector<TaskScores>> PairTasks(absl::Span<const Task> tasks, Graph& graph);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_PAIRING_H_
