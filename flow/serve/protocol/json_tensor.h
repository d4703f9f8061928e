// Converts between a tensor and the JSON array that holds its elements in an HTTP request or
// response.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_JSON_TENSOR_H_
#define LARDER_FLOW_SERVE_PROTOCOL_JSON_TENSOR_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "device/tensor.h"
#include "flow/serve/protocol/wire_tensor.h"
#include "flow/signature.h"

namespace larder::serve {

// Parses a flat or nested array. Returns InvalidArgument, naming the element, if the tensor's type
// cannot hold an element. Nothing is allocated unless `array` is long enough to fill the declared
// shape. If `input` holds keys, an INT64 element may be as large as 2^64 - 1, and keeps its bits.
// If `input` holds ids as floats, an element that rounding would change is refused.
absl::StatusOr<Tensor> DecodeJsonTensor(const DeclaredTensor& declared, std::string_view array,
                                        const TensorSpec& input);

// Writes a flat array whose floats read back exactly. JSON has no numbers for "NaN", "Infinity"
// and "-Infinity", so those are strings. InvalidArgument for a string that is not UTF-8.
absl::Status AppendJsonTensor(const Tensor& tensor, std::string& out);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_JSON_TENSOR_H_
