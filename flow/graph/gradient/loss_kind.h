#ifndef LARDER_FLOW_GRAPH_GRADIENT_LOSS_KIND_H_
#define LARDER_FLOW_GRAPH_GRADIENT_LOSS_KIND_H_

#include <cstdint>

namespace larder {

// Each is averaged over the batch. The numbers are stored in checkpoints.
enum class Loss : uint8_t {
  // Of probabilities and labels in [0, 1]; from the logit, if the model ends in a sigmoid.
  kBinaryCrossEntropy = 0,
  kMeanSquaredError = 1,
};

}  // namespace larder

#endif  // LARDER_FLOW_GRAPH_GRADIENT_LOSS_KIND_H_
