#include "flow/serve/client/http_client.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <chrono>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"

namespace larder::serve {
namespace {

constexpr std::chrono::minutes kPatience{1};

absl::Status Lost() { return absl::UnavailableError("the connection is closed or silent"); }

// Returns the number that follows `label` in `head`, or 0 if the label is absent.
size_t NumberAfter(const std::string& head, std::string_view label) {
  const size_t at = head.find(label);
  return at == std::string::npos ? 0 : std::strtoull(&head[at + label.size()], nullptr, 10);
}

}  // namespace

std::string FormatHttpRequest(std::string_view method, std::string_view path, std::string_view body,
                              std::string_view headers) {
  return absl::StrCat(method, " ", path,
                      " HTTP/1.1\r\nHost: localhost\r\nContent-Length: ", body.size(), "\r\n",
                      headers, "\r\n", body);
}

absl::StatusOr<HttpClient> HttpClient::Connect(int port) {
  FileDescriptor fd(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0 ||
      fcntl(fd.get(), F_SETFL, O_NONBLOCK) != 0) {
    return absl::UnavailableError(
        FileErrorFromErrno(absl::StrCat("port ", port), "connect").message());
  }
  return HttpClient(std::make_unique<TcpConnection>(std::move(fd), nullptr));
}

absl::Status HttpClient::Send(std::string_view bytes) {
  connection_->SetTimeouts(kPatience, kPatience);
  while (!bytes.empty()) {
    const ssize_t sent = connection_->Write(bytes.data(), bytes.size());
    if (sent <= 0) return Lost();
    bytes.remove_prefix(sent);
  }
  return absl::OkStatus();
}

absl::StatusOr<HttpAnswer> HttpClient::Receive() {
  connection_->SetTimeouts(kPatience, kPatience);
  HttpAnswer answer;
  while (!answer.head.ends_with("\r\n\r\n")) {
    char byte = 0;
    if (connection_->Read(&byte, 1) <= 0) return Lost();
    answer.head += byte;
  }
  answer.status = static_cast<int>(NumberAfter(answer.head, "HTTP/1.1 "));
  answer.body.resize(NumberAfter(answer.head, "\nContent-Length: "));
  for (size_t filled = 0; filled < answer.body.size();) {
    const ssize_t received = connection_->Read(&answer.body[filled], answer.body.size() - filled);
    if (received <= 0) return Lost();
    filled += received;
  }
  return answer;
}

absl::StatusOr<HttpAnswer> HttpClient::Ask(std::string_view request) {
  LARDER_RETURN_IF_ERROR(Send(request));
  return Receive();
}

void HttpClient::EndOutput() { shutdown(connection_->fd(), SHUT_WR); }

}  // namespace larder::serve
