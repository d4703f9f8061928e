// The requests and replies on one connection. cpp-httplib reads and writes them, but does not own
// the socket: its own loop can neither refuse a connection with a status, nor limit the time that a
// whole request takes, nor close after a request that it could not parse.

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
  // Between requests.
  Connection::Duration idle{120'000};
  // For a request to arrive, and for a reply to be taken: in all, and with no progress.
  Connection::Duration transfer{60'000};
  Connection::Duration stall{10'000};
};

// Not thread-safe.
class HttpSession {
 public:
  // Everything outlives the session. Once `draining` is set, the next reply is the last.
  static std::unique_ptr<HttpSession> Create(Connection& connection, HttpHandler& handler,
                                             const HttpLimits& limits, bool over_limit,
                                             const std::atomic<bool>& draining);

  virtual ~HttpSession() = default;

  // Reads a request and answers it. False if the connection cannot carry another.
  virtual bool Exchange() = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_SESSION_H_
