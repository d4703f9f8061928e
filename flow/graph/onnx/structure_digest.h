#ifndef LARDER_FLOW_GRAPH_ONNX_STRUCTURE_DIGEST_H_
#define LARDER_FLOW_GRAPH_ONNX_STRUCTURE_DIGEST_H_

#include "base/sha256.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Between them, these cover everything about a model but its weights' values and where they lie.
struct StructureDigest {
  Sha256Digest operators;  // With their attributes, connections and names, and the opsets.
  Sha256Digest inputs;
  Sha256Digest weight_shapes;
};

StructureDigest DigestStructure(const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_STRUCTURE_DIGEST_H_
