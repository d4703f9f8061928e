#include "flow/serve/api/grpc_api.h"

#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/api/grpc_methods.h"
#include "flow/serve/api/infer_exchange.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "flow/serve/protocol/memory_estimates.h"

namespace larder::serve {
namespace {

constexpr std::string_view kInfer = "/inference.GRPCInferenceService/ModelInfer";
constexpr std::string_view kStreamInfer = "/inference.GRPCInferenceService/ModelStreamInfer";

class GrpcInfer final : public InferExchange {
 public:
  GrpcInfer(const ServerState& server_state, CallResources& resources, const GrpcMessage& request,
            GrpcHandler::Respond respond)
      : InferExchange(server_state, resources, "grpc", request.client, request.deadline, {}),
        is_in_stream_(request.method == kStreamInfer),
        respond_(std::move(respond)) {}

 private:
  int64_t BytesToDecode(std::string_view body) const override {
    return BytesToDecodeGrpcInfer(body, server_state().max_decoded_bytes);
  }

  absl::StatusOr<InferRequest> Decode(std::string_view body, ModelRef& model) override {
    return DecodeGrpcInfer(body, server_state().max_decoded_bytes, model, &id_);
  }

  int64_t BytesToEncode(absl::Span<const NamedTensor> outputs) const override {
    return EncodedSizeBound(outputs, /*all_binary=*/true);
  }

  absl::StatusOr<std::string> Encode(InferResponse response) override {
    return is_in_stream_ ? EncodeGrpcStreamInfer(std::move(response)) : EncodeGrpcInfer(response);
  }

  // In a stream, a request's failure is a message, and the stream goes on.
  void Reply(absl::StatusOr<Payload> reply) override {
    if (!reply.ok() && is_in_stream_)
      reply = Payload{.bytes = EncodeGrpcStreamError(reply.status(), id_)};
    respond_(std::move(reply));
  }

  const bool is_in_stream_;
  GrpcHandler::Respond respond_;
  std::string id_;
};

class GrpcApi final : public GrpcHandler {
 public:
  GrpcApi(const ServerState& server_state, CallResources& resources)
      : server_state_(server_state), resources_(resources) {}

  absl::StatusOr<Kind> Screen(std::string_view name, std::string_view authorization) override {
    const GrpcMethod* const method = FindGrpcMethod(name);
    LARDER_RETURN_IF_ERROR(server_state_.CheckAccess(
        method != nullptr ? method->access : Access::kClient, authorization));
    if (name == kStreamInfer) return Kind::kStreaming;
    if (name == kInfer || method != nullptr) return Kind::kUnary;
    return absl::UnimplementedError("this server has no method " + Quoted(name));
  }

  void Handle(GrpcMessage request, Respond respond) override {
    const GrpcMethod* const method = FindGrpcMethod(request.method);
    if (method == nullptr) {
      return std::make_shared<GrpcInfer>(server_state_, resources_, request, std::move(respond))
          ->Begin(std::move(request.body));
    }
    resources_.Answer(std::move(request.body), method->access,
                      [this, method, client = std::move(request.client),
                       respond = std::move(respond)](absl::StatusOr<Payload> body) mutable {
                        respond(body.ok() ? Answer(*method, body->bytes, client) : body.status());
                      });
  }

 private:
  absl::StatusOr<Payload> Answer(const GrpcMethod& method, std::string_view bytes,
                                 const Client& client) const {
    const auto is_abandoned = [&] { return client.has_left.stop_requested(); };
    LARDER_ASSIGN_OR_RETURN(std::string answer,
                            method.answer({server_state_, bytes, is_abandoned}));
    return Payload{.bytes = std::move(answer)};
  }

  const ServerState& server_state_;
  CallResources& resources_;
};

}  // namespace

std::unique_ptr<GrpcHandler> NewGrpcApi(const ServerState& server_state, CallResources& resources) {
  return std::make_unique<GrpcApi>(server_state, resources);
}

}  // namespace larder::serve
