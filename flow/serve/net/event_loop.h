// A thread that serves many connections through Asio. Only Port uses this.

#ifndef LARDER_FLOW_SERVE_NET_EVENT_LOOP_H_
#define LARDER_FLOW_SERVE_NET_EVENT_LOOP_H_

#include <memory>

#include "absl/functional/any_invocable.h"
#include "base/file.h"
#include "flow/serve/net/connection.h"
#include "flow/serve/net/tls_identity.h"

namespace larder::serve {

// Thread-safe. It must outlive its connections, and every shared pointer to them.
class EventLoop {
 public:
  struct Accepted {
    // Destroyed after all else that belongs to the connection.
    std::shared_ptr<void> lease;
    // Destroyed as soon as the socket is closed.
    std::shared_ptr<void> seat;
    FileDescriptor socket;
    TlsContext tls;
    absl::AnyInvocable<std::unique_ptr<Session>(Connection&)> new_session;
  };

  // Throws std::runtime_error if the system has no descriptor or thread to give.
  static std::unique_ptr<EventLoop> Start();

  virtual ~EventLoop() = default;

  // These return at once, and take effect in the order of the calls.
  virtual void Add(Accepted accepted) = 0;
  // Calls each session's OnDrain.
  virtual void Drain() = 0;
  // Calls each session's OnInterrupt, and closes all connections a moment later.
  virtual void Interrupt() = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_EVENT_LOOP_H_
