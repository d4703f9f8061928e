// The inference server as a library. It loads a repository of models and serves them over HTTP and
// gRPC, with the Open Inference Protocol. larder-serve is a thin main around it, and
// docs/reference/serving.md describes its behaviour.

#ifndef LARDER_FLOW_SERVE_SERVER_H_
#define LARDER_FLOW_SERVE_SERVER_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/service/service.h"
#include "flow/serve/api/call_resources.h"
#include "flow/serve/grpc/handler.h"
#include "flow/serve/http/handler.h"
#include "flow/serve/metrics.h"
#include "flow/serve/net/port.h"
#include "flow/serve/net/tls_identity.h"
#include "flow/serve/refresher.h"
#include "flow/serve/repository/model_files.h"
#include "flow/serve/repository/repository.h"
#include "flow/serve/server_state.h"

namespace larder::serve {

inline constexpr int kNoPort = -1;

class Server;

struct ServerOptions {
  std::string host = "127.0.0.1";
  // 0 picks a free port, and kNoPort turns the transport off.
  int http_port = 0;
  int grpc_port = 0;
  std::optional<TlsIdentity> tls;
  // What clients must show, if anything.
  BearerToken token;
  // What loads and unloads must show. Without it, they are refused unless `host` is loopback.
  BearerToken admin_token;
  // The largest HTTP body or gRPC message.
  int max_request_bytes = 64 << 20;
  // The limit on the size of a request's input tensors once they are decoded.
  int64_t max_decoded_bytes = 64 << 20;
  // The memory for all requests and replies, half for each. Decoding and runs draw on the
  // ServiceHost's work memory instead.
  int64_t message_memory = DefaultWorkMemory() / 2;
  // How long a drain waits for the requests that have begun, before it refuses them as Unavailable.
  std::chrono::milliseconds drain_time = std::chrono::seconds(24);
  // The limit applies to each transport separately.
  int max_connections = 1024;
  // How often the models check their stores for a new generation, or 0 for never. Polling needs a
  // ServiceHost with `follow_updates` in its load options.
  std::chrono::milliseconds poll_interval{0};
  // Besides the repository's messages, `observer.log` receives the Refresher's messages, and a
  // warning if a port is open to the network without a token or without TLS.
  Repository::Observer observer;
  // Must equal the config path in the ServiceHost's load options.
  std::string config_path;
  // The folder in which the models' hot ids are saved for the next run. If it is empty, only new
  // versions start warm.
  std::string hot_ids_dir;
  // The time until the hot ids are first saved. Later saves are ever further apart, up to five
  // minutes, since a cache changes fastest while it is young.
  std::chrono::milliseconds first_save = std::chrono::seconds(2);
  // If set, Start calls this once the ports answer probes, before it loads the models.
  std::function<void(const Server&)> on_listening;
};

// Owns its threads, its sockets and the models that it loads. The const methods are thread-safe.
// Only one thread at a time may call Drain. An error in a request goes to that request's client.
class Server {
 public:
  // Listens, and then loads the models. Meanwhile the server answers probes, as live and not ready,
  // and other calls about models are Unavailable. `host` must outlive the server. InvalidArgument
  // if the two tokens are the same. Also fails as Listener::Open, Port::Open and
  // Repository::LoadAll do.
  static absl::StatusOr<std::unique_ptr<Server>> Start(ModelFiles files, ServiceHost& host,
                                                       ServerOptions options);

  // Drains, waits for any refresh, and unloads the models. Blocks while a caller still holds a
  // ModelHandle.
  ~Server() { Drain(); }

  // Stops accepting requests, waits until the requests that have begun are answered or refused, and
  // saves the hot ids. Returns false if a refresh is still running a second later, as when its
  // store does not answer. May be called more than once.
  bool Drain();

  // The numeric address and the ports that the server is bound to.
  const std::string& host() const { return options_.host; }
  int http_port() const { return options_.http_port; }
  int grpc_port() const { return options_.grpc_port; }

  const Repository& repository() const { return repository_; }

 private:
  Server(ModelFiles files, ServiceHost& host, ServerOptions options);

  absl::Status Listen();
  absl::Status LoadModels();
  void SaveHotIdsUntil(const std::stop_token& stop);

  ServerOptions options_;
  // The models may hold inputs, and so claims on its memory, until they are unloaded.
  CallResources resources_;
  Repository repository_;
  Metrics metrics_;
  // Does not change once a transport has started.
  ServerState server_state_;
  std::optional<Refresher> refresher_;
  std::jthread saver_;
  const std::unique_ptr<HttpHandler> http_api_;
  const std::unique_ptr<GrpcHandler> grpc_api_;
  std::vector<std::unique_ptr<Port>> ports_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_SERVER_H_
