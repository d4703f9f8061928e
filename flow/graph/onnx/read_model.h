// The entry point of the ONNX reader, which turns a file into an OnnxModel.

#ifndef LARDER_FLOW_GRAPH_ONNX_READ_MODEL_H_
#define LARDER_FLOW_GRAPH_ONNX_READ_MODEL_H_

#include <string>

#include "absl/status/statusor.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Reads the structure of an ONNX file and opens its external data. Large weights stay on disk.
// Error messages start with the path. NotFound for a missing file; InvalidArgument or DataLoss for
// a damaged file; Unimplemented for a type that Larder lacks; ResourceExhausted if the model
// exceeds a limit on size or nesting.
absl::StatusOr<OnnxModel> ReadModel(const std::string& path);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_READ_MODEL_H_
