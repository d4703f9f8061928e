// Adds the loss function to a model's graph, together with the gradient from which backpropagation
// starts.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_LOSS_H_
#define LARDER_FLOW_GRAPH_GRADIENT_LOSS_H_

#include "flow/graph/builder.h"
#include "flow/graph/gradient/loss_kind.h"

namespace larder::graph {

// Each member is a float32 vector with an element for each input row.
struct LossTerms {
  Value scores;
  Value losses;
  // `root` is the scores or their logits, and `seed` is the gradient of the mean loss with respect
  // to `root`.
  Value root;
  Value seed;
};

// `output` has as many elements as the float32 vector `labels`.
LossTerms AddLoss(Loss loss, Value output, Value labels);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_GRADIENT_LOSS_H_
