// The interface between HttpServer and the application that answers its requests. Requests and
// replies are plain values, and errors are replies with an HTTP error status.

#ifndef LARDER_FLOW_SERVE_HTTP_HANDLER_H_
#define LARDER_FLOW_SERVE_HTTP_HANDLER_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace larder::serve {

struct HttpRequest {
  std::string method;
  // Percent-decoded, without the query.
  std::string path;
  // Keyed by the header's name in lower case. A repeated header keeps its first value.
  std::map<std::string, std::string, std::less<>> headers;
  // Known before the body is read.
  bool has_body = false;
  std::string body;
  // Returns whether the client has closed the connection. Does not block. Valid only during the
  // call that received the request.
  std::function<bool()> is_abandoned;
  // Whether the connection is over the server's limit, and will close after this request.
  bool over_limit = false;
};

struct HttpReply {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
};

// Implementations must be thread-safe, because the server calls them from many threads at once.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Called before a request's body is read. Returning a reply rejects the request.
  virtual std::optional<HttpReply> Screen(const HttpRequest& request) = 0;

  // May block: each connection has its own thread.
  virtual HttpReply Handle(const HttpRequest& request) = 0;

  // Builds the reply to a request that the server itself rejects, such as a malformed request.
  virtual HttpReply Refusal(int status, std::string_view cause) = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_HANDLER_H_
