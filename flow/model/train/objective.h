// The trainer's side of the tasks: it checks a batch's labels, weights and scores, and works out
// the share that each row's loss has in a step's loss.

#ifndef LARDER_FLOW_MODEL_TRAIN_OBJECTIVE_H_
#define LARDER_FLOW_MODEL_TRAIN_OBJECTIVE_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/graph/gradient/ports.pb.h"
#include "flow/model/train/examples.h"

namespace larder::train {

// InvalidArgument if there are too many tasks, or if their weights make no sense.
absl::Status ValidateTasks(absl::Span<const Task> tasks);

// Adds to each task what the compiler paired it with.
std::vector<TaskReport> ReportTasks(absl::Span<const Task> tasks,
                                    const graph::TrainingPorts& ports);

// The step program's inputs of these names, for one part of a step. See ports.proto.
struct TaskInputs {
  Tensor labels;
  Tensor shares;
};

// `rows` counts the rows of `examples`, and `step_rows` those of the whole step. Fails as
// CheckExamples does.
absl::StatusOr<TaskInputs> TaskInputsOf(absl::Span<const TaskReport> tasks,
                                        const Examples& examples, int64_t rows, int64_t step_rows);

// InvalidArgument, with BlamedRow, if a cross-entropy's score in `matrix` is no probability, or if
// a softmax's label is past the row's candidates.
absl::Status CheckScores(absl::Span<const TaskReport> tasks, const TaskInputs& inputs,
                         const Tensor& matrix);

}  // namespace larder::train

#endif  // LARDER_FLOW_MODEL_TRAIN_OBJECTIVE_H_
