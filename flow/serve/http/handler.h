// The interface between an HTTP session and the application that answers its requests. Errors are
// replies with an HTTP error status.

#ifndef LARDER_FLOW_SERVE_HTTP_HANDLER_H_
#define LARDER_FLOW_SERVE_HTTP_HANDLER_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "base/memory/memory_budget.h"
#include "flow/serve/net/connection.h"
#include "flow/serve/net/payload.h"

namespace larder::serve {

struct HttpRequest {
  // Empty if the header is absent. `name` is in lower case.
  std::string_view Header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }

  std::string method;
  // Percent-decoded, without the query.
  std::string path;
  // Keyed by the header's name in lower case. A repeated header keeps its first value.
  std::map<std::string, std::string, std::less<>> headers;
  // Known before the body is read.
  bool has_body = false;
  // Whether the connection is over the server's limit, and will close after this request.
  bool over_limit = false;
  // These are set only for Handle.
  Payload body;
  Client client;
};

struct HttpReply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
  // Held until the reply has been sent.
  MemoryClaim memory;
};

// Implementations must be thread-safe, and must not block: they run on the connections' threads.
class HttpHandler {
 public:
  using Respond = absl::AnyInvocable<void(HttpReply)>;

  virtual ~HttpHandler() = default;

  // Called before a request's body is read. Returning a reply rejects the request.
  virtual std::optional<HttpReply> Screen(const HttpRequest& request) = 0;

  // Must call `respond` once, on any thread, and then destroy it.
  virtual void Handle(HttpRequest request, Respond respond) = 0;

  // Builds the reply to a request that the session itself rejects, such as a malformed request.
  virtual HttpReply Refusal(int status, std::string_view cause) = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_HANDLER_H_
