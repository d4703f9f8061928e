#include "flow/serve/client/grpc_client.h"

#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub_callback.h"
#include "grpcpp/support/sync_stream.h"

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

grpc::ByteBuffer BufferOf(std::string_view bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size());
  return {&slice, 1};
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
  if (options.compresses) exchange->context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  exchange->request = BufferOf(request);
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

absl::StatusOr<std::vector<std::string>> GrpcClient::Stream(
    std::string_view method, const std::vector<std::string>& requests) const {
  using Stream = grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>;
  const std::string name = absl::StrCat(kGrpcService, method);
  grpc::ClientContext context;
  const std::unique_ptr<Stream> stream(
      grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>::Create(
          channel_.get(), {name.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING}, &context));
  std::thread writer([&] {
    for (const std::string& request : requests) stream->Write(BufferOf(request));
    stream->WritesDone();
  });
  std::vector<std::string> responses;
  for (grpc::ByteBuffer response; stream->Read(&response);)
    responses.push_back(AnswerOf(grpc::Status::OK, response).value_or(""));
  writer.join();
  const grpc::Status status = stream->Finish();
  if (!status.ok()) return AnswerOf(status, {}).status();
  return responses;
}

}  // namespace larder::serve
