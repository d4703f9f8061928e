// An HTTP/1.1 server with a thread for each connection, so that a slow connection delays no other.

#ifndef LARDER_FLOW_SERVE_HTTP_SERVER_H_
#define LARDER_FLOW_SERVE_HTTP_SERVER_H_

#include <atomic>
#include <list>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "base/file.h"
#include "flow/serve/http/connection.h"
#include "flow/serve/http/handler.h"
#include "flow/serve/http/listener.h"
#include "flow/serve/http/session.h"

namespace larder::serve {

// Owns its listener, connections and threads. Thread-safe. An error on a connection closes only
// that connection.
//
// Past `max_connections`, up to kSpareConnections more connections may each send one request,
// marked `over_limit`, so that the handler can tell those clients why they are refused. Any further
// connections are closed at once.
class HttpServer {
 public:
  static constexpr int kSpareConnections = 64;

  // `handler`, and `tls` unless it is null, must outlive the server. Fails only if the process
  // cannot create another file descriptor.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Listener listener, HttpHandler& handler,
                                                           const HttpLimits& limits,
                                                           const TlsIdentity* tls);

  // Drains, and waits until every request that has begun is answered.
  ~HttpServer();

  // Stops listening, and closes each connection after its next reply, or soon if the connection is
  // idle. Does not block.
  void Drain();

 private:
  struct Worker {
    std::thread thread;
    bool over_limit = false;
    std::atomic<bool> is_done = false;
  };

  HttpServer(Listener listener, HttpHandler& handler, const HttpLimits& limits,
             const TlsIdentity* tls);

  void AcceptUntilDraining();
  void Admit(FileDescriptor socket);
  void Serve(FileDescriptor socket, bool over_limit);

  Listener listener_;
  HttpHandler& handler_;
  const HttpLimits limits_;
  const TlsIdentity* const tls_;
  std::atomic<bool> draining_ = false;
  // Readable once `draining_` is set.
  FileDescriptor drain_event_;
  // Only `acceptor_` touches the list.
  std::list<Worker> workers_;
  std::thread acceptor_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_SERVER_H_
