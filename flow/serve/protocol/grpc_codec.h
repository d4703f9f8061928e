// Converts the Open Inference Protocol's messages to and from the serialized protobufs of
// inference.proto. Decoding fails with InvalidArgument for malformed bytes.

#ifndef LARDER_FLOW_SERVE_PROTOCOL_GRPC_CODEC_H_
#define LARDER_FLOW_SERVE_PROTOCOL_GRPC_CODEC_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flow/serve/protocol/messages.h"

namespace larder::serve {

// The prefix of each method's full name.
inline constexpr std::string_view kGrpcService = "/inference.GRPCInferenceService/";

struct RepositoryRequest {
  std::string name;
  Parameters parameters;
};

// An upper bound on the memory that DecodeGrpcInfer takes, with its result.
int64_t BytesToDecodeGrpcInfer(std::string_view bytes, int64_t max_decoded_bytes);
// Sets `model`, and `id` unless it is null, even if the tensors are then refused.
absl::StatusOr<InferRequest> DecodeGrpcInfer(std::string_view bytes, int64_t max_decoded_bytes,
                                             ModelRef& model, std::string* id = nullptr);
// Also decodes the requests that hold just a name: a service's or a shared memory region's.
absl::StatusOr<ModelRef> DecodeGrpcModelRequest(std::string_view bytes);
absl::StatusOr<RepositoryRequest> DecodeGrpcRepositoryRequest(std::string_view bytes);
// Returns whether the client asks for only the models that are ready.
absl::StatusOr<bool> DecodeGrpcIndexRequest(std::string_view bytes);

// Tensors are encoded as raw contents. ResourceExhausted if they are too large for a protobuf.
absl::StatusOr<std::string> EncodeGrpcInfer(const InferResponse& response);
// The two forms of a response in a stream.
absl::StatusOr<std::string> EncodeGrpcStreamInfer(InferResponse response);
std::string EncodeGrpcStreamError(const absl::Status& error, std::string_view id);
std::string EncodeGrpcInfer(const ModelRef& model, absl::Span<const NamedTensor> inputs);
// For clients: returns the outputs of a response, which must have raw contents.
absl::StatusOr<std::vector<Tensor>> DecodeGrpcOutputs(std::string_view bytes);

// Encodes the response to a liveness or readiness check.
std::string EncodeGrpcVerdict(bool value);
// Encodes the response to grpc.health.v1's Check.
std::string EncodeGrpcHealth(bool is_serving);

std::string ToProto(const ServerMetadata& server);
std::string ToProto(const ModelMetadata& model);
std::string ToProto(absl::Span<const IndexEntry> index);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_PROTOCOL_GRPC_CODEC_H_
