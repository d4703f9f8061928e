// The protocol's messages as HTTP bodies: JSON, with the binary tensor extension. A body that
// cannot be decoded is InvalidArgument.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_HTTP_CODEC_H_
#define LARDER_FLOW_SERVE_PROTOCOL_HTTP_CODEC_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// Gives the length of the JSON in a body that has binary tensors after it.
inline constexpr std::string_view kJsonLengthHeader = "inference-header-content-length";

struct HttpBody {
  std::string bytes;
  // For kJsonLengthHeader. Empty if it is all JSON.
  std::optional<size_t> json_length;
};

// Of `specs` it heeds only which inputs hold keys; see DecodeJsonTensor.
absl::StatusOr<InferRequest> DecodeHttpInfer(std::string_view body,
                                             std::optional<size_t> json_length,
                                             int64_t max_decoded_bytes,
                                             absl::Span<const TensorSpec> specs = {});

// Both fail as AppendJsonTensor does.
absl::StatusOr<HttpBody> EncodeHttpInfer(const InferResponse& response);
absl::StatusOr<HttpBody> EncodeHttpInfer(absl::Span<const NamedTensor> inputs,
                                         const Parameters& parameters);

// For a load or an unload. Here and in the next, the body may be empty.
absl::StatusOr<Parameters> DecodeHttpParameters(std::string_view body);

// Whether the index is to list only what is ready.
absl::StatusOr<bool> DecodeHttpIndexRequest(std::string_view body);

std::string ToJson(const ServerMetadata& server);
std::string ToJson(const ModelMetadata& model);
std::string ToJson(absl::Span<const IndexEntry> index);
std::string ErrorJson(std::string_view message);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_HTTP_CODEC_H_
