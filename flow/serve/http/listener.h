// A listening TCP socket.

#ifndef LARDER_FLOW_SERVE_HTTP_LISTENER_H_
#define LARDER_FLOW_SERVE_HTTP_LISTENER_H_

#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::serve {

struct Listener {
  // Binds to the first address of `host`, and shares the port with nobody. Port 0 picks a free one.
  // The socket does not block. An error names the address and the cause.
  static absl::StatusOr<Listener> Open(const std::string& host, int port);

  bool IsLoopback() const;

  FileDescriptor socket;
  // In digits.
  std::string host;
  int port = 0;
};

// "127.0.0.1:8000" or "[::1]:8000".
std::string HostAndPort(const std::string& host, int port);

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_LISTENER_H_
