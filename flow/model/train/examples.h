// What goes into a training step or an evaluation, and what comes out. These are plain values, and
// the functions are thread-safe. A *matrix* here is float32[rows, tasks], or float32[rows] if there
// is one task.

#ifndef LARDER_FLOW_MODEL_TRAIN_EXAMPLES_H_
#define LARDER_FLOW_MODEL_TRAIN_EXAMPLES_H_

#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/graph/gradient/task.h"

namespace larder {

// A task, and the scores that it was paired with. `output` is always set.
struct TaskReport : Task {
  // Set if the output has several columns.
  std::optional<int64_t> column;
  // Whether the model gives one loss for the whole batch.
  bool is_loss_of_batch = false;
  // Whether a softmax's logits are [rows, rows]. The right candidates are then on the diagonal, and
  // the labels are ignored.
  bool is_in_batch = false;
};

// One batch of labelled rows. The trainer reads it only during the call that it is passed to.
struct Examples {
  absl::Span<const Tensor> inputs;  // In the signature's order.
  // A matrix. It may be left empty if every loss is Loss::kModel, which ignores its labels.
  Tensor labels;
  int64_t first_row = 0;  // As in RunOptions.
  // A matrix of factors for the losses, or empty for factors of 1. As in PyTorch, the batch's loss
  // is still divided by the number of rows.
  Tensor sample_weights;
};

// Two matrices, to which no weights have been applied.
struct Evaluation {
  // Under Loss::kSoftmax, the right candidate's rank, counted from 1. Candidates with an equal
  // logit rank ahead of it.
  Tensor scores;
  // A loss of the whole batch is repeated in each row.
  Tensor losses;
};

// InvalidArgument, with BlamedRow, unless each label is finite and, for cross-entropy, in [0, 1],
// or, for a softmax, a whole number that is not negative.
absl::Status CheckLabels(Loss loss, absl::Span<const float> labels);

// The same for all labels of a batch of `rows` rows, whose sample weights must also be finite and
// not negative.
absl::Status CheckExamples(absl::Span<const TaskReport> tasks, const Examples& examples,
                           int64_t rows);

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_TRAIN_EXAMPLES_H_
