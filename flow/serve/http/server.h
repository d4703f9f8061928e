// An HTTP/1.1 server with a thread for each connection, so that none waits for another.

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

// Past `max_connections`, up to kSpareConnections more get one short exchange, marked `over_limit`,
// so that they can be told why. Any further ones are closed at once.
class HttpServer {
 public:
  static constexpr int kSpareConnections = 64;

  // `handler`, and `tls` unless it is null, outlive the server.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(Listener listener, HttpHandler& handler,
                                                           const HttpLimits& limits,
                                                           const TlsIdentity* tls);

  // Drains, and waits until every request that has begun is answered.
  ~HttpServer();

  // Stops listening, and closes each connection after its next reply, or soon if it is idle.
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
