// Accepts connections on a listening socket, and runs a session for each on a few threads.

#ifndef LARDER_FLOW_SERVE_NET_PORT_H_
#define LARDER_FLOW_SERVE_NET_PORT_H_

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "flow/serve/net/connection.h"
#include "flow/serve/net/listener.h"
#include "flow/serve/net/tls_identity.h"

namespace larder::serve {

struct PortOptions {
  // Called on any of the port's threads. The connection outlives the session.
  std::function<std::unique_ptr<Session>(Connection& connection, bool over_limit)> new_session;
  // Null for no TLS.
  TlsContext tls;
  // Past `max_connections`, up to `spare_connections` more get sessions that are `over_limit`, so
  // that those clients can be told why they are refused. Further connections are closed at once.
  int max_connections = 1024;
  int spare_connections = 0;
};

// Owns its listener, connections and threads. Thread-safe. An error on a connection, a failed
// allocation included, closes only that connection. The class is abstract to keep Asio out of this
// header.
class Port {
 public:
  // Fails only if the process cannot have another file descriptor or thread.
  static absl::StatusOr<std::unique_ptr<Port>> Open(Listener listener, PortOptions options);

  // Drains, and waits until every connection is closed and released.
  virtual ~Port() = default;

  // Stops listening, and calls each session's OnDrain. Does not block.
  virtual void Drain() = 0;
  // After Drain, waits for the connections to end. At `deadline` it calls the remaining sessions'
  // OnInterrupt instead, and returns. Their connections close a moment later.
  virtual void AwaitOrInterrupt(Clock::time_point deadline) = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_PORT_H_
