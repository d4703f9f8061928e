// Adds a task's loss function to a model's graph, together with the gradient from which
// backpropagation starts.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_LOSS_H_
#define LARDER_FLOW_GRAPH_GRADIENT_LOSS_H_

#include "flow/graph/builder.h"
#include "flow/graph/gradient/pairing.h"

namespace larder::graph {

// Each member is a float32 vector.
struct LossTerms {
  // Each row's score and loss, as Evaluation describes them, except that a softmax's score is 0 if
  // the label is no candidate's position.
  Value scores;
  Value losses;
  // `root` is the scores or their logits, and `seed` is the gradient with respect to `root` of the
  // sum of the rows' losses, each times its share.
  Value root;
  Value seed;
};

// Whether the output has one loss for the whole batch, and so says nothing of the number of rows.
bool IsLossOfBatch(const TaskScores& task, const Node& output);

// `labels` and `shares` are float32 vectors with an element for each row.
LossTerms AddLoss(const TaskScores& task, Value output, Value labels, Value shares);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_LOSS_H_
