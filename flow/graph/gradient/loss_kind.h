// The loss functions that training can minimise. Loss is a plain enum, so it owns nothing, reports
// no errors and may be used from any thread.

#ifndef LARDER_FLOW_GRAPH_GRADIENT_LOSS_KIND_H_
#define LARDER_FLOW_GRAPH_GRADIENT_LOSS_KIND_H_

#include <cstdint>

namespace larder {

// Each loss is averaged over the batch. Checkpoints store the enum's numbers, which must not
// change.
enum class Loss : uint8_t {
  // For scores that are probabilities, and labels in [0, 1]. If the model ends in a sigmoid, the
  // loss is computed from the logit.
  kBinaryCrossEntropy = 0,
  kMeanSquaredError = 1,
};

}  // namespace larder

#endif  // LARDER_FLOW_GRAPH_GRADIENT_LOSS_KIND_H_
