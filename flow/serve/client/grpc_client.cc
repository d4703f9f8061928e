#include "flow/serve/client/grpc_client.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"

namespace larder::serve {
namespace {

struct Exchange {
  grpc::ClientContext context;
  std::string method;
  grpc::ByteBuffer request;
  grpc::ByteBuffer response;
  std::promise<absl::StatusOr<std::string>> answer;
};

absl::StatusOr<std::string> AnswerOf(const grpc::Status& status, const grpc::ByteBuffer& response) {
  if (!status.ok()) {
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()), status.error_message());
  }
  grpc::Slice bytes;
  if (!response.DumpToSingleSlice(&bytes).ok()) return absl::InternalError("unreadable response");
  return std::string(bytes.begin(), bytes.end());
}

}  // namespace

GrpcClient::GrpcClient(int port) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  channel_ = grpc::CreateCustomChannel(absl::StrCat("ipv4:127.0.0.1:", port),
                                       grpc::InsecureChannelCredentials(), arguments);
}

GrpcClient::Pending GrpcClient::Begin(std::string_view method, std::string_view request,
                                      const Options& options) const {
  const auto exchange = std::make_shared<Exchange>();
  exchange->method = absl::StrCat(method.starts_with('/') ? "" : kGrpcService, method);
  exchange->context.set_deadline(std::chrono::system_clock::now() + options.timeout);
  if (!options.authorization.empty()) {
    exchange->context.AddMetadata("authorization", options.authorization);
  }
  const grpc::Slice slice(request.data(), request.size());
  grpc::ByteBuffer(&slice, 1).Swap(&exchange->request);
  Pending pending = {exchange->answer.get_future(), [exchange] { exchange->context.TryCancel(); }};
  grpc::GenericStubCallback(channel_).UnaryCall(
      &exchange->context, exchange->method, {}, &exchange->request, &exchange->response,
      [exchange](const grpc::Status& status) {
        exchange->answer.set_value(AnswerOf(status, exchange->response));
      });
  return pending;
}

absl::StatusOr<std::string> GrpcClient::Call(std::string_view method,
                                             std::string_view request) const {
  return Begin(method, request, {}).answer.get();
}

}  // namespace larder::serve
