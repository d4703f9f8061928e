// Decodes attributes that are lists of strings or floats. The reader leaves such lists serialised,
// because most are large vocabularies or trees that only ONNX Runtime reads.

#ifndef LARDER_FLOW_GRAPH_ONNX_LIST_ATTRIBUTE_H_
#define LARDER_FLOW_GRAPH_ONNX_LIST_ATTRIBUTE_H_

#include <string>
#include <vector>

#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// These are empty if the attribute has another type.
std::vector<std::string> DecodeStrings(const OtherAttribute& attribute);
std::vector<float> DecodeFloats(const OtherAttribute& attribute);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_LIST_ATTRIBUTE_H_
