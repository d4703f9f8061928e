// A minimal HTTP/1.1 client on loopback, for tests and benchmarks. It sends whatever bytes it is
// given, so a test can send malformed requests.

#ifndef LARDER_FLOW_SERVE_CLIENT_HTTP_CLIENT_H_
#define LARDER_FLOW_SERVE_CLIENT_HTTP_CLIENT_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::serve {

struct HttpAnswer {
  int status = 0;
  // The status line and the headers.
  std::string head;
  std::string body;
};

// Each of `headers` ends with CRLF.
std::string FormatHttpRequest(std::string_view method, std::string_view path,
                              std::string_view body = "", std::string_view headers = "");

// One connection. Every error is Unavailable. Not thread-safe.
class HttpClient {
 public:
  static absl::StatusOr<HttpClient> Connect(int port);

  absl::Status Send(std::string_view bytes);
  absl::StatusOr<HttpAnswer> Receive();
  absl::StatusOr<HttpAnswer> Ask(std::string_view request);

  // Tells the server that nothing more will be sent.
  void EndOutput();

 private:
  explicit HttpClient(FileDescriptor socket) : socket_(std::move(socket)) {}

  absl::Status ReceiveMore();

  FileDescriptor socket_;
  std::string received_;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_CLIENT_HTTP_CLIENT_H_
