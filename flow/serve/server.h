// A repository of models, served over HTTP and gRPC.

#ifndef LARDER_FLOW_SERVE_SERVER_H_
#define LARDER_FLOW_SERVE_SERVER_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "flow/model/service/service.h"
#include "flow/serve/grpc_server.h"
#include "flow/serve/http/connection.h"
#include "flow/serve/http/handler.h"
#include "flow/serve/http/server.h"
#include "flow/serve/metrics.h"
#include "flow/serve/refresher.h"
#include "flow/serve/repository/model_files.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

inline constexpr int kNoPort = -1;

struct ServerOptions {
  std::string host = "127.0.0.1";
  // 0 picks a free port, and kNoPort turns the transport off.
  int http_port = 0;
  int grpc_port = 0;
  std::optional<TlsIdentity> tls;
  BearerToken token;
  // Of an HTTP body or a gRPC message.
  int max_request_bytes = 64 << 20;
  int64_t max_decoded_bytes = 64 << 20;
  // For each transport.
  int max_connections = 1024;
  // How often the models are refreshed, or 0 for never. The host must load them to follow updates.
  std::chrono::milliseconds poll_interval{0};
  // Its log also hears what a Refresher's does, and of a port that is open to the network
  // unguarded.
  Repository::Observer observer;
  // The one in the host's load options.
  std::string config_path;
};

class Server {
 public:
  // Checks the ports, loads the models and then takes requests. `host` outlives the server. Fails
  // as Listener::Open and Repository::LoadAll do.
  static absl::StatusOr<std::unique_ptr<Server>> Start(ModelFiles files, ServiceHost& host,
                                                       ServerOptions options);

  // Drains, waits for any refresh, and unloads the models.
  ~Server() { Drain(); }

  // Takes no new requests, and answers those that have begun. False if a refresh has still not
  // ended a moment later, as when its store is silent. May be repeated.
  bool Drain();

  // As they were bound.
  const std::string& host() const { return options_.host; }
  int http_port() const { return options_.http_port; }
  int grpc_port() const { return options_.grpc_port; }

  const Repository& repository() const { return repository_; }

 private:
  Server(ModelFiles files, ServiceHost& host, ServerOptions options);

  absl::Status LoadAndListen();

  ServerOptions options_;
  Repository repository_;
  Metrics metrics_;
  const ServerState server_state_;
  std::optional<Refresher> refresher_;
  const std::unique_ptr<HttpHandler> http_api_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_SERVER_H_
