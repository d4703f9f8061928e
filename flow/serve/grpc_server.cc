#include "flow/serve/grpc_server.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/serve/grpc_api.h"
#include "flow/serve/infer_call.h"
#include "flow/serve/protocol/grpc_codec.h"
#include "grpc/event_engine/event_engine.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"

namespace larder::serve {
namespace {

using grpc_event_engine::experimental::EventEngine;

constexpr std::string_view kInferMethod = "/inference.GRPCInferenceService/ModelInfer";
constexpr std::chrono::seconds kMessageTimeout{20};
constexpr int kIdleMilliseconds = 120'000;
constexpr int kPingMilliseconds = 60'000;
constexpr int kPingTimeoutMilliseconds = 20'000;
constexpr int kMaxCallsPerConnection = 2048;
constexpr int kHandshakeMilliseconds = 10'000;
// Clients refuse a status whose message outgrows their limit on metadata.
constexpr size_t kMaxErrorBytes = 2000;

// Counts the calls that have begun, so that a server that stops can wait for them. Thread-safe.
class OpenCalls {
 public:
  // False once the server is stopping. Otherwise End must follow.
  bool Begin() {
    const std::scoped_lock lock(mutex_);
    if (!stopping_) ++count_;
    return !stopping_;
  }

  void End() {
    const std::scoped_lock lock(mutex_);
    if (--count_ == 0) ended_.notify_all();
  }

  void StopAndWait() {
    std::unique_lock lock(mutex_);
    stopping_ = true;
    ended_.wait(lock, [&] { return count_ == 0; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  int64_t count_ = 0;
  bool stopping_ = false;
};

// What all calls of one server share.
struct CallEnvironment {
  const ServerState& server_state;
  const std::shared_ptr<EventEngine> engine =
      grpc_event_engine::experimental::GetDefaultEventEngine();
  OpenCalls open_calls = {};
};

// Cancels a call whose request does not arrive in time.
class ReadTimer {
 public:
  void Start(EventEngine& engine, grpc::CallbackServerContext& context) {
    target_->context = &context;
    task_ = engine.RunAfter(kMessageTimeout, [target = target_] {
      const std::scoped_lock lock(target->mutex);
      if (target->context != nullptr) target->context->TryCancel();
    });
  }

  // After Stop returns, the timer does not touch the context.
  void Stop(EventEngine& engine) {
    if (engine.Cancel(task_)) return;
    const std::scoped_lock lock(target_->mutex);
    target_->context = nullptr;
  }

 private:
  struct Target {
    // Cancelling may end the read, and so call Stop, on the same thread.
    std::recursive_mutex mutex;
    grpc::CallbackServerContext* context = nullptr;
  };

  const std::shared_ptr<Target> target_ = std::make_shared<Target>();
  EventEngine::TaskHandle task_ = {};
};

sched::Deadline DeadlineOf(const grpc::CallbackServerContext& context) {
  const auto left = context.deadline() - std::chrono::system_clock::now();
  return left > std::chrono::years(1) ? sched::kNoDeadline
                                      : std::chrono::steady_clock::now() + left;
}

// One unary call. gRPC calls OnDone last, and only after Reply.
class UnaryCall final : public grpc::ServerGenericBidiReactor {
 public:
  UnaryCall(CallEnvironment& environment, grpc::GenericCallbackServerContext& context)
      : environment_(environment), context_(context), method_(FindGrpcMethod(context.method())) {
    if (const absl::Status admitted = Screen(); admitted.ok()) {
      read_timer_.Start(*environment_.engine, context);
      StartRead(&request_);
    } else {
      Reply(admitted);
    }
  }

  void OnReadDone(bool ok) override {
    read_timer_.Stop(*environment_.engine);
    if (!ok ||
        !(request_.TrySingleSlice(&bytes_).ok() || request_.DumpToSingleSlice(&bytes_).ok())) {
      return Reply(absl::InvalidArgumentError("the call has no request that can be read"));
    }
    request_.Clear();
    if (method_ == nullptr) return Infer();
    if (method_->may_block) return AnswerOnOwnThread();
    Reply(method_->answer({environment_.server_state, bytes()}));
  }

  void OnCancel() override {
    is_cancelled_ = true;
    // At its deadline the scheduler ends the request itself, and it is counted as expired.
    if (has_infer_ && std::chrono::system_clock::now() < context_.deadline()) infer_->Cancel();
  }

  void OnDone() override {
    if (has_begun_) environment_.open_calls.End();
    delete this;
  }

 private:
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(bytes_.begin()), bytes_.size()};
  }

  absl::Status Screen() {
    if (!has_begun_) return absl::UnavailableError("the server is stopping");
    const auto& metadata = context_.client_metadata();
    const auto found = metadata.find("authorization");
    LARDER_RETURN_IF_ERROR(environment_.server_state.CheckAccess(
        method_ != nullptr ? method_->access : Access::kClient,
        found == metadata.end() ? ""
                                : std::string_view(found->second.data(), found->second.size())));
    if (method_ != nullptr || context_.method() == kInferMethod) return absl::OkStatus();
    return absl::UnimplementedError("this server has no method " + Quoted(context_.method()));
  }

  void Infer() {
    infer_.emplace(environment_.server_state, "grpc");
    has_infer_ = true;
    if (is_cancelled_) infer_->Cancel();
    ModelRef model;
    absl::StatusOr<InferRequest> request =
        DecodeGrpcInfer(bytes(), environment_.server_state.max_decoded_bytes, model);
    bytes_ = grpc::Slice();
    // Encoding and sending on the scheduler's thread would hold up the next batch.
    infer_->Start(model.name, model.version, std::move(request), DeadlineOf(context_),
                  [this, engine = environment_.engine] { engine->Run([this] { FinishInfer(); }); });
  }

  void FinishInfer() {
    absl::StatusOr<std::string> encoded;
    const absl::Status status = infer_->Finish([&](const InferResponse& response) {
      encoded = EncodeGrpcInfer(response);
      return encoded.status();
    });
    if (!status.ok()) encoded = status;
    Reply(encoded);
  }

  // A load may take minutes, which is too long to block one of gRPC's threads.
  void AnswerOnOwnThread() {
    try {
      std::thread([this] {
        Reply(method_->answer(
            {environment_.server_state, bytes(), [this] { return is_cancelled_.load(); }}));
      }).detach();
    } catch (const std::system_error&) {
      Reply(absl::ResourceExhaustedError("the server cannot start another thread"));
    }
  }

  void Reply(const absl::StatusOr<std::string>& answer) {
    if (!answer.ok()) {
      return Finish({static_cast<grpc::StatusCode>(answer.status().code()),
                     Printable(answer.status().message().substr(0, kMaxErrorBytes))});
    }
    const grpc::Slice slice(*answer);
    grpc::ByteBuffer(&slice, 1).Swap(&response_);
    StartWriteAndFinish(&response_, {}, grpc::Status::OK);
  }

  CallEnvironment& environment_;
  const bool has_begun_ = environment_.open_calls.Begin();
  grpc::GenericCallbackServerContext& context_;
  // Null for ModelInfer.
  const GrpcMethod* const method_;
  ReadTimer read_timer_;
  grpc::ByteBuffer request_;
  grpc::Slice bytes_;
  grpc::ByteBuffer response_;
  std::optional<InferCall> infer_;
  // OnCancel may run during OnReadDone. Each sets its flag and then reads the other's.
  std::atomic<bool> has_infer_ = false;
  std::atomic<bool> is_cancelled_ = false;
};

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const TlsIdentity* tls) {
  if (tls == nullptr) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({tls->private_key, tls->certificate_chain});
  return grpc::SslServerCredentials(options);
}

class RunningServer final : public GrpcServer, private grpc::CallbackGenericService {
 public:
  RunningServer(const ServerState& server_state, const GrpcOptions& options)
      : environment_{server_state} {
    grpc::ServerBuilder builder;
    builder.AddListeningPort(options.address, CredentialsOf(options.tls), &port_);
    builder.RegisterCallbackGenericService(this);
    builder.SetMaxReceiveMessageSize(options.max_message_bytes);
    // A small compressed message could grow far past the limit.
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
    builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_ALLOWED_INCOMING_CONNECTIONS, options.max_connections);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, kIdleMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMilliseconds);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kPingTimeoutMilliseconds);
    server_ = builder.BuildAndStart();
  }

  // Once it is shutting down, gRPC closes a connection as soon as its last reply is written, and
  // the reset can overtake that reply. So the replies go first. Shutdown then has each client
  // acknowledge a ping, which shows that the client has read them.
  ~RunningServer() override {
    environment_.open_calls.StopAndWait();
    if (server_ != nullptr) server_->Shutdown();
  }

  int port() const override { return server_ != nullptr ? port_ : 0; }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new UnaryCall(environment_, *context);
  }

  CallEnvironment environment_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(const ServerState& server_state,
                                                              const GrpcOptions& options) {
  auto server = std::make_unique<RunningServer>(server_state, options);
  if (server->port() == 0) {
    return absl::UnavailableError(absl::StrCat(options.address, ": cannot listen for gRPC"));
  }
  return server;
}

}  // namespace larder::serve
