// Converts a parsed ONNX protobuf into the OnnxModel that the compiler reads.

#ifndef LARDER_FLOW_GRAPH_ONNX_CONVERT_H_
#define LARDER_FLOW_GRAPH_ONNX_CONVERT_H_

#include "absl/status/statusor.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/messages.h"
#include "flow/graph/onnx/onnx_model.h"

namespace larder::graph {

// Resolves names, inlines functions and sorts the nodes, as onnx_model.h describes. Opens external
// data through `files`.
absl::StatusOr<OnnxModel> Convert(const onnx::ModelProto& proto, DataFiles& files);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_CONVERT_H_
