// Parses an ONNX file into a ModelProto, leaving the data of large tensors on disk.

#ifndef LARDER_FLOW_GRAPH_ONNX_PARSE_MODEL_H_
#define LARDER_FLOW_GRAPH_ONNX_PARSE_MODEL_H_

#include "absl/status/status.h"
#include "base/file.h"
#include "flow/graph/onnx/messages.h"

namespace larder::graph {

// Parses the file's skeleton (see skeleton.h). Fails as ReadSkeleton does.
absl::Status ParseModel(const File& file, onnx::ModelProto& proto);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_PARSE_MODEL_H_
