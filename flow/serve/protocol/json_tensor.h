// A tensor's elements as a JSON array.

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

// Reads a flat or nested array. InvalidArgument, naming the element, for one that its type cannot
// hold. Nothing is allocated unless `array` is long enough to fill the shape. Where `input` holds
// keys, an INT64 may be up to 2^64 - 1, and keeps its bits. Where it holds ids, a float must not be
// rounded.
absl::StatusOr<Tensor> DecodeJsonTensor(const DeclaredTensor& declared, std::string_view array,
                                        const TensorSpec& input);

// Writes a flat array whose floats read back exactly. JSON has no numbers for "NaN", "Infinity"
// and "-Infinity", so those are strings. InvalidArgument for a string that is not UTF-8.
absl::Status AppendJsonTensor(const Tensor& tensor, std::string& out);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_JSON_TENSOR_H_
