// A listening TCP socket. It is opened apart from the server, so that a port that is in use can be
// reported before any model is loaded.

#ifndef LARDER_FLOW_SERVE_NET_LISTENER_H_
#define LARDER_FLOW_SERVE_NET_LISTENER_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::serve {

// Owns its socket. Const methods are thread-safe.
struct Listener {
  // Binds a non-blocking socket to the first address of `host`, and does not share the port with
  // other sockets. Port 0 picks a free port. An error names the address and the cause.
  static absl::StatusOr<Listener> Open(const std::string& host, int port);

  bool IsLoopback() const;

  FileDescriptor socket;
  // The numeric address, such as "127.0.0.1".
  std::string host;
  int port = 0;
};

// "127.0.0.1:8000" or "[::1]:8000".
std::string HostAndPort(const std::string& host, int port);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_NET_LISTENER_H_
