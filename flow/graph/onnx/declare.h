// Writes a TensorSpec as the declaration of an ONNX graph's input or output.

#ifndef LARDER_FLOW_GRAPH_ONNX_DECLARE_H_
#define LARDER_FLOW_GRAPH_ONNX_DECLARE_H_

#include "flow/graph/onnx/messages.h"
#include "flow/signature.h"

namespace larder::graph {

// Describes an input or an output of a graph.
inline void Declare(const TensorSpec& spec, onnx::ValueInfoProto& port) {
  port.set_name(spec.name);
  onnx::TypeProto::Tensor& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(spec.type));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const AxisSpec& axis : spec.axes) {
    if (axis.size.has_value()) {
      shape.add_dim()->set_dim_value(*axis.size);
    } else {
      shape.add_dim()->set_dim_param(axis.name);
    }
  }
}

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_DECLARE_H_
