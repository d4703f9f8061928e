// The protocol's messages as serialized protobufs; see inference.proto. Bytes that cannot be
// decoded are InvalidArgument.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_GRPC_CODEC_H_
#define LARDER_FLOW_SERVE_PROTOCOL_GRPC_CODEC_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// What stands before each method's name.
inline constexpr std::string_view kGrpcService = "/inference.GRPCInferenceService/";

struct ModelRef {
  std::string name;
  // Empty for whichever is in service.
  std::string version;
};

struct RepositoryRequest {
  std::string name;
  Parameters parameters;
};

// Sets `model` even if the tensors are then refused.
absl::StatusOr<InferRequest> DecodeGrpcInfer(std::string_view bytes, int64_t max_decoded_bytes,
                                             ModelRef& model);
absl::StatusOr<ModelRef> DecodeGrpcModelRequest(std::string_view bytes);
absl::StatusOr<RepositoryRequest> DecodeGrpcRepositoryRequest(std::string_view bytes);
// Whether the index is to list only what is ready.
absl::StatusOr<bool> DecodeGrpcIndexRequest(std::string_view bytes);

// Tensors go as raw contents. ResourceExhausted if they are too large for a protobuf.
absl::StatusOr<std::string> EncodeGrpcInfer(const InferResponse& response);
std::string EncodeGrpcInfer(const ModelRef& model, absl::Span<const NamedTensor> inputs);

// The answer to whether something is live or ready.
std::string EncodeGrpcVerdict(bool value);

std::string ToProto(const ServerMetadata& server);
std::string ToProto(const ModelMetadata& model);
std::string ToProto(absl::Span<const IndexEntry> index);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_GRPC_CODEC_H_
