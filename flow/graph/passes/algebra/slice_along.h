// Slices a value along a factor (see factors.h), in a form that later passes can see through.

#ifndef LARDER_FLOW_GRAPH_PASSES_ALGEBRA_SLICE_ALONG_H_
#define LARDER_FLOW_GRAPH_PASSES_ALGEBRA_SLICE_ALONG_H_

#include <cstdint>

#include "flow/graph/builder.h"
#include "flow/graph/passes/algebra/factors.h"

namespace larder::graph {

// Takes `count` positions along `factor`, and keeps the rank. Isolate must succeed for the factor
// and the shape of `x`. A slice of a broadcast is again a broadcast, and a slice that lies within
// one part of a concatenation is taken from that part.
Value SliceAlong(Value x, const Factor& factor, const Dim& start, const Dim& count,
                 int64_t step = 1);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_PASSES_ALGEBRA_SLICE_ALONG_H_
