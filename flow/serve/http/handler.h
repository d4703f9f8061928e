// What an HTTP server asks of its application.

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
  // By name in lower case. A repeated header has its first value.
  std::map<std::string, std::string, std::less<>> headers;
  // Known before the body is read.
  bool has_body = false;
  std::string body;
  // Whether the client has closed the connection. Does not wait.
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

// Called from many threads at once.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;

  // Sees a request before its body is read, and may turn it away.
  virtual std::optional<HttpReply> Screen(const HttpRequest& request) = 0;

  // May block: each connection has its own thread.
  virtual HttpReply Handle(const HttpRequest& request) = 0;

  // The reply to a request that the server itself turns away.
  virtual HttpReply Refusal(int status, std::string_view cause) = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_HANDLER_H_
