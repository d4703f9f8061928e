// What training minimises: a list of tasks, each with a loss on some of the model's scores. These
// are plain values, which own their contents, report no errors and may be read from any thread.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_TASK_H_
#define LARDER_FLOW_GRAPH_GRADIENT_TASK_H_

#include <cstdint>
#include <string>

namespace larder {

// Each loss is averaged over the batch. Checkpoints store the enum's numbers, which must not
// change.
enum class Loss : uint8_t {
  // For scores that are probabilities, and labels in [0, 1]. If the model ends in a sigmoid, the
  // loss is computed from the logit.
  kBinaryCrossEntropy = 0,
  kMeanSquaredError = 1,
  // For an output with a logit for each candidate. The label is the right candidate's position. If
  // the model ends in a softmax, the loss is computed from that softmax's input.
  kSoftmax = 2,
  // The output is the loss itself, either the batch's mean or one number for each row. It has no
  // label, since the model takes its labels as inputs.
  kModel = 3,
};

// A task with kSoftmax or kModel takes a whole output, and any other task takes one column of an
// output. If no task has an `output`, and each task's `name` is that of an output, the tasks take
// those outputs. Otherwise they take all the outputs in order.
struct Task {
  // Usually the name of the labels' column.
  std::string name;
  Loss loss = Loss::kBinaryCrossEntropy;
  // The factor of this task's loss in the sum that is minimised.
  double weight = 1;
  // The name of the output to take. Tasks that name one output take its columns in order. Either
  // every task names an output, or none does.
  std::string output;
};

}  // namespace larder

#endif  // LARDER_FLOW_GRAPH_GRADIENT_TASK_H_
