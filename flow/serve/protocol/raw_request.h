// Triton's raw binary request: an HTTP body that holds the bytes of a model's only input, and no
// JSON.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_RAW_REQUEST_H_
#define LARDER_FLOW_SERVE_PROTOCOL_RAW_REQUEST_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// Works out the input's shape from the body's length. A batch axis has size 1, and at most one
// other size may vary. A BYTES input gets the whole body as its one string. The request asks for
// all outputs as binary data. InvalidArgument if the model or the length does not suit.
// Thread-safe.
absl::StatusOr<InferRequest> DecodeRawRequest(std::string_view body, const ModelMetadata& model,
                                              int64_t max_decoded_bytes);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_RAW_REQUEST_H_
