// Hashes the structure of a model for the compile cache's key, so that models which differ only in
// their weights' values share a program.

#ifndef LARDER_FLOW_GRAPH_ONNX_STRUCTURE_DIGEST_H_
#define LARDER_FLOW_GRAPH_ONNX_STRUCTURE_DIGEST_H_

#include "base/sha256.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Together, these digests cover everything about a model except its weights' values and file
// locations.
struct StructureDigest {
  // The nodes, with their attributes, connections and names, and the opsets.
  Sha256Digest operators;
  Sha256Digest inputs;
  Sha256Digest weight_shapes;
};

StructureDigest DigestStructure(const OnnxModel& model);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_STRUCTURE_DIGEST_H_
