#include "flow/serve/server.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/http/listener.h"
#include "flow/serve/http_api.h"

namespace larder::serve {

absl::StatusOr<std::unique_ptr<Server>> Server::Start(ModelFiles files, ServiceHost& host,
                                                      ServerOptions options) {
  if (options.admin_token.is_required() && options.admin_token == options.token)
    return absl::InvalidArgumentError("the admin token must differ from the clients' token");
  std::unique_ptr<Server> server(new Server(std::move(files), host, std::move(options)));
  server->repository_.RefuseCallsUntilLoaded();
  LARDER_RETURN_IF_ERROR(server->Listen());
  if (server->options_.on_listening) server->options_.on_listening(*server);
  LARDER_RETURN_IF_ERROR(server->LoadModels());
  return server;
}

Server::Server(ModelFiles files, ServiceHost& host, ServerOptions options)
    : options_(std::move(options)),
      repository_(std::move(files), host, options_.observer, options_.config_path,
                  options_.hot_ids_dir),
      server_state_{repository_, metrics_, options_.token, options_.max_decoded_bytes,
                    options_.admin_token},
      http_api_(NewHttpApi(server_state_)) {}

bool Server::Drain() {
  constexpr std::chrono::seconds kRefreshTimeout{1};
  // HTTP starts to drain first, so that both transports drain at the same time.
  if (http_ != nullptr) http_->Drain();
  grpc_.reset();
  http_.reset();
  saver_ = {};
  repository_.SaveHotIds();
  return !refresher_ || refresher_->Stop(std::chrono::steady_clock::now() + kRefreshTimeout);
}

void Server::SaveHotIdsUntil(const std::stop_token& stop) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::minutes kLongestPause{5};
  // However large the caches are, saving takes at most about 2% of one core.
  constexpr int kPausePerWork = 50;
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Clock::duration pause = options_.first_save;
  while (!stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); })) {
    const Clock::time_point start = Clock::now();
    repository_.SaveHotIds();
    pause = std::max(std::min<Clock::duration>(2 * pause, kLongestPause),
                     kPausePerWork * (Clock::now() - start));
  }
}

absl::Status Server::Listen() {
  std::optional<Listener> listener;
  const auto open = [&](int port) {
    absl::StatusOr<Listener> opened = Listener::Open(options_.host, port);
    if (opened.ok()) {
      options_.host = opened->host;
      server_state_.is_loopback = opened->IsLoopback();
    }
    return opened;
  };
  if (options_.http_port != kNoPort) {
    LARDER_ASSIGN_OR_RETURN(listener, open(options_.http_port));
    options_.http_port = listener->port;
  }
  // gRPC binds its own port, and gives no cause if it fails. A trial bind finds the cause.
  if (options_.grpc_port != kNoPort) LARDER_RETURN_IF_ERROR(open(options_.grpc_port).status());

  const TlsIdentity* const tls = options_.tls ? &*options_.tls : nullptr;
  if (options_.grpc_port != kNoPort) {
    LARDER_ASSIGN_OR_RETURN(
        grpc_, GrpcServer::Start(server_state_, {.address = HostAndPort(host(), options_.grpc_port),
                                                 .tls = tls,
                                                 .max_message_bytes = options_.max_request_bytes,
                                                 .max_connections = options_.max_connections}));
    options_.grpc_port = grpc_->port();
  }
  if (listener) {
    const HttpLimits limits = {.max_body_bytes = options_.max_request_bytes,
                               .max_connections = options_.max_connections};
    LARDER_ASSIGN_OR_RETURN(http_,
                            HttpServer::Start(*std::move(listener), *http_api_, limits, tls));
  }
  return absl::OkStatus();
}

absl::Status Server::LoadModels() {
  LARDER_RETURN_IF_ERROR(repository_.LoadAll());
  if (options_.poll_interval.count() > 0)
    refresher_.emplace(repository_, metrics_, options_.poll_interval, options_.observer.log);
  if (!options_.hot_ids_dir.empty())
    saver_ = std::jthread([this](const std::stop_token& stop) { SaveHotIdsUntil(stop); });

  // The warnings come last, so that a start that fails reports just its error.
  if (server_state_.is_loopback) return absl::OkStatus();
  if (!options_.token.is_required()) {
    options_.observer.log(
        absl::StrCat("with no token, anyone who reaches ", host(), " may use the server"));
  }
  if (!options_.tls && (options_.token.is_required() || options_.admin_token.is_required())) {
    options_.observer.log("with no TLS, the token crosses the network in the clear");
  }
  return absl::OkStatus();
}

}  // namespace larder::serve
