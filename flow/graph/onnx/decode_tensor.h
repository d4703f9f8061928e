// Decodes ONNX's protobuf messages for weights, inputs and outputs into Larder's types.

#ifndef LARDER_FLOW_GRAPH_ONNX_DECODE_TENSOR_H_
#define LARDER_FLOW_GRAPH_ONNX_DECODE_TENSOR_H_

#include "absl/status/statusor.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/messages.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/onnx/weight.h"
#include "flow/signature.h"

namespace larder::graph {

// Decodes a numeric tensor whose element type Larder has. Checks that the data exists and has the
// right length, but does not load it from its file.
absl::StatusOr<Weight> DecodeWeight(const onnx::TensorProto& tensor, DataFiles& files);

// Decodes a tensor of any element type. The length of the data is checked against the shape only
// for 4-bit integers.
absl::StatusOr<OtherWeight> DecodeOtherWeight(const onnx::TensorProto& tensor, DataFiles& files);

// Removes the tensor's values, or its reference to them.
void ClearData(onnx::TensorProto& tensor);

// The value of a Constant node that gives it as a number, a string or a list.
absl::StatusOr<onnx::TensorProto> TensorFromAttribute(const onnx::AttributeProto& attribute);

// Decodes the declaration of an input or output. An axis with neither a size nor a name is named
// after the input or output, as in "ids[0]".
absl::StatusOr<TensorSpec> DecodePort(const onnx::ValueInfoProto& port);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_DECODE_TENSOR_H_
