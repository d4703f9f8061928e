// Converts the Open Inference Protocol's messages to and from HTTP bodies: JSON, with the binary
// tensor extension. Decoding fails with InvalidArgument for a malformed body.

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

// The header that gives the length of the JSON, in a body where binary tensors follow the JSON.
inline constexpr std::string_view kJsonLengthHeader = "inference-header-content-length";

struct HttpBody {
  std::string bytes;
  // The value for kJsonLengthHeader. Empty if the whole body is JSON.
  std::optional<size_t> json_length;
};

// `model` says which inputs hold keys; see DecodeJsonTensor. A `json_length` of 0 marks a raw
// binary request; see DecodeRawRequest.
absl::StatusOr<InferRequest> DecodeHttpInfer(std::string_view body,
                                             std::optional<size_t> json_length,
                                             int64_t max_decoded_bytes,
                                             const ModelMetadata& model = {});

// Both fail as AppendJsonTensor does.
absl::StatusOr<HttpBody> EncodeHttpInfer(const InferResponse& response);
absl::StatusOr<HttpBody> EncodeHttpInfer(absl::Span<const NamedTensor> inputs,
                                         const Parameters& parameters);

// Decodes the body of a load or unload call. The body may be empty.
absl::StatusOr<Parameters> DecodeHttpParameters(std::string_view body);

// Returns whether the client asks for only the models that are ready. The body may be empty.
absl::StatusOr<bool> DecodeHttpIndexRequest(std::string_view body);

std::string ToJson(const ServerMetadata& server);
std::string ToJson(const ModelMetadata& model);
std::string ToJson(absl::Span<const IndexEntry> index);
// The body of a health check's reply: {"live": true}, or with a model's name, {"name": ...,
// "ready": true}.
std::string VerdictJson(std::string_view question, bool yes, std::string_view model = "");
std::string ErrorJson(std::string_view message);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_HTTP_CODEC_H_
