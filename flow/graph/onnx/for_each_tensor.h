// Visits the tensors that are embedded in ONNX nodes, so that a caller can fill in their data.

#ifndef LARDER_FLOW_GRAPH_ONNX_FOR_EACH_TENSOR_H_
#define LARDER_FLOW_GRAPH_ONNX_FOR_EACH_TENSOR_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/status.h"
#include "flow/graph/onnx/messages.h"

namespace larder::graph {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

// Calls `visit` for the initializers and tensor attributes of the nodes and their subgraphs. Stops
// at the first error.
inline absl::Status ForEachTensor(NodeProtos& nodes,
                                  absl::FunctionRef<absl::Status(onnx::TensorProto&)> visit) {
  for (onnx::NodeProto& node : nodes) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) LARDER_RETURN_IF_ERROR(visit(*attribute.mutable_t()));
      if (!attribute.has_g()) continue;
      for (onnx::TensorProto& tensor : *attribute.mutable_g()->mutable_initializer())
        LARDER_RETURN_IF_ERROR(visit(tensor));
      LARDER_RETURN_IF_ERROR(ForEachTensor(*attribute.mutable_g()->mutable_node(), visit));
    }
  }
  return absl::OkStatus();
}

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_FOR_EACH_TENSOR_H_
