// Random numbers as a counter-based hash of a key and each element's position. The hash is written
// in the graph's integer primitives, so it has no state, and its bits do not depend on the device
// or on how the work is divided.

#ifndef LARDER_FLOW_GRAPH_IMPORT_RULES_NOISE_H_
#define LARDER_FLOW_GRAPH_IMPORT_RULES_NOISE_H_

#include <cstdint>

#include "flow/graph/builder.h"

namespace larder::graph {

// One of the independent streams of a key, which is an int64 tensor with one element.
struct NoiseStream {
  Value key;
  int64_t number = 0;
};

// Bools, each of which is false with the probability `ratio`, which must be in [0, 1).
Value KeepMask(const NoiseStream& stream, const Dims& shape, double ratio);

// float32 in [0, 1).
Value UniformNoise(const NoiseStream& stream, const Dims& shape);

// float32 with mean 0 and variance 1.
Value NormalNoise(const NoiseStream& stream, const Dims& shape);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_IMPORT_RULES_NOISE_H_
