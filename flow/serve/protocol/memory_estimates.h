// Upper bounds on the memory that the codecs take, so that it can be claimed before they run. Each
// bound includes the codec's result. All are in bytes, and the functions are thread-safe.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_MEMORY_ESTIMATES_H_
#define LARDER_FLOW_SERVE_PROTOCOL_MEMORY_ESTIMATES_H_

#include <cstdint>
#include <string_view>

#include "absl/types/span.h"
#include "device/tensor.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// What a tensor or a request holds, with the text of its strings.
int64_t HeldBytes(const Tensor& tensor);
int64_t HeldBytes(const InferRequest& request);

// For tensors that are decoded from raw bytes.
int64_t BytesToDecodeRaw(int64_t raw_bytes, bool has_strings, int64_t max_decoded_bytes);
// For an HTTP body of `json` that is followed by `raw_bytes` of binary tensors. It leaves out the
// tree of the JSON other than tensor data, which kMaxJsonValues holds to a few MiB.
int64_t BytesToDecodeHttp(std::string_view json, int64_t raw_bytes, int64_t max_decoded_bytes);

// The size of the tensors' data in a message, which the encoders allocate at once. `all_binary` is
// for gRPC, which has no JSON. Only strings that need escapes can take more.
int64_t EncodedSizeBound(absl::Span<const NamedTensor> tensors, bool all_binary);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_MEMORY_ESTIMATES_H_
