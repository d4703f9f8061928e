#include "flow/serve/server.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/api/grpc_api.h"
#include "flow/serve/api/http_api.h"
#include "flow/serve/grpc/session.h"
#include "flow/serve/http/session.h"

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
      resources_(options_.message_memory, host.work_memory(), options_.max_request_bytes),
      repository_(std::move(files), host, options_.observer, options_.config_path,
                  options_.hot_ids_dir),
      server_state_{repository_, metrics_, options_.token, options_.max_decoded_bytes,
                    options_.admin_token},
      http_api_(NewHttpApi(server_state_, resources_)),
      grpc_api_(NewGrpcApi(server_state_, resources_)) {}

bool Server::Drain() {
  constexpr std::chrono::seconds kRefreshTimeout{1};
  const Clock::time_point deadline = Clock::now() + options_.drain_time;
  for (const std::unique_ptr<Port>& port : ports_) port->Drain();
  for (const std::unique_ptr<Port>& port : ports_) port->AwaitOrInterrupt(deadline);
  ports_.clear();
  saver_ = {};
  repository_.SaveHotIds();
  return !refresher_ || refresher_->Stop(std::chrono::steady_clock::now() + kRefreshTimeout);
}

void Server::SaveHotIdsUntil(const std::stop_token& stop) {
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
  const RequestLimits limits = {.memory = &resources_.request_memory(),
                                .max_body_bytes = options_.max_request_bytes};
  const TlsIdentity tls = options_.tls.value_or(TlsIdentity());
  // No port opens until both are bound, since requests read the server's state.
  std::vector<std::pair<Listener, PortOptions>> bound;
  const auto bind = [&](int& port, PortOptions options, TlsContext context) -> absl::Status {
    if (port == kNoPort) return absl::OkStatus();
    LARDER_ASSIGN_OR_RETURN(Listener listener, Listener::Open(options_.host, port));
    options_.host = listener.host;
    port = listener.port;
    server_state_.is_loopback = listener.IsLoopback();
    options.tls = std::move(context);
    options.max_connections = options_.max_connections;
    bound.emplace_back(std::move(listener), std::move(options));
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(bind(options_.http_port, HttpSessions(*http_api_, limits), tls.for_http1));
  LARDER_RETURN_IF_ERROR(bind(options_.grpc_port, GrpcSessions(*grpc_api_, limits), tls.for_http2));
  for (auto& [listener, options] : bound) {
    LARDER_ASSIGN_OR_RETURN(auto port, Port::Open(std::move(listener), std::move(options)));
    ports_.push_back(std::move(port));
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
