// Handles one request on an HTTP connection: reads the request, calls the handler and writes the
// reply.
//
// cpp-httplib parses requests and formats replies, but does not own the socket. Larder does not use
// cpp-httplib's own connection loop, because that loop cannot refuse a connection with an HTTP
// status, limit the time that a whole request takes, or close the connection after a malformed
// request.

#ifndef LARDER_FLOW_SERVE_HTTP_SESSION_H_
#define LARDER_FLOW_SERVE_HTTP_SESSION_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "flow/serve/http/connection.h"
#include "flow/serve/http/handler.h"

namespace larder::serve {

struct HttpLimits {
  int64_t max_body_bytes = 64 << 20;
  int max_connections = 1024;
  // How long a connection may be idle between requests.
  TcpConnection::Duration idle{120'000};
  // The time limits for receiving a request and for sending a reply: `transfer` in total, and
  // `stall` without progress.
  TcpConnection::Duration transfer{60'000};
  TcpConnection::Duration stall{10'000};
};

// A request that cannot be read gets a reply from HttpHandler::Refusal. Not thread-safe.
class HttpSession {
 public:
  // All arguments passed by reference must outlive the session. Once `draining` is set, the next
  // reply is the connection's last.
  static std::unique_ptr<HttpSession> Create(TcpConnection& connection, HttpHandler& handler,
                                             const HttpLimits& limits, bool over_limit,
                                             const std::atomic<bool>& draining);

  virtual ~HttpSession() = default;

  // Reads a request and answers it. Returns false if the connection must then be closed.
  virtual bool Exchange() = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_SESSION_H_
