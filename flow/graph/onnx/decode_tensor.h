// From ONNX's descriptions of tensors to Larder's.

#ifndef LARDER_FLOW_GRAPH_ONNX_DECODE_TENSOR_H_
#define LARDER_FLOW_GRAPH_ONNX_DECODE_TENSOR_H_

#include "absl/status/statusor.h"
#include "flow/graph/onnx/data_files.h"
#include "flow/graph/onnx/messages.h"
#include "flow/graph/onnx/onnx_model.h"
#include "flow/graph/onnx/weight.h"
#include "flow/signature.h"

namespace larder::graph {

// For numbers of a type that Larder has. Checks that the data is there and of the right length, but
// reads none from a file.
absl::StatusOr<Weight> DecodeWeight(const onnx::TensorProto& tensor, DataFiles& files);

// For any element type. The length of the data is not checked against the shape.
absl::StatusOr<OtherWeight> DecodeOtherWeight(const onnx::TensorProto& tensor, DataFiles& files);

// The value of a Constant node that gives it as a number, a string or a list.
absl::StatusOr<onnx::TensorProto> TensorFromAttribute(const onnx::AttributeProto& attribute);

// An axis of unknown size and name is named after the input or output, as in "ids[0]".
absl::StatusOr<TensorSpec> DecodePort(const onnx::ValueInfoProto& port);

}  // namespace larder::graph

#endif  // LARDER_FLOW_GRAPH_ONNX_DECODE_TENSOR_H_
