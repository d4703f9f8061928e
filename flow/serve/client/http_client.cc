#include "flow/serve/client/http_client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/status.h"

namespace larder::serve {
namespace {

constexpr timeval kPatience = {.tv_sec = 60};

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
  const int on = 1;
  if (setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) != 0 ||
      setsockopt(fd.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof(kPatience)) != 0 ||
      setsockopt(fd.get(), SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof(kPatience)) != 0 ||
      connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    return absl::UnavailableError(
        FileErrorFromErrno(absl::StrCat("port ", port), "connect").message());
  }
  return HttpClient(std::move(fd));
}

absl::Status HttpClient::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent <= 0) return Lost();
    bytes.remove_prefix(sent);
  }
  return absl::OkStatus();
}

absl::Status HttpClient::ReceiveMore() {
  std::array<char, 1 << 14> piece;
  const ssize_t size = TEMP_FAILURE_RETRY(recv(socket_.get(), piece.data(), piece.size(), 0));
  if (size <= 0) return Lost();
  received_.append(piece.data(), size);
  return absl::OkStatus();
}

absl::StatusOr<HttpAnswer> HttpClient::Receive() {
  constexpr std::string_view kEndOfHead = "\r\n\r\n";
  while (!absl::StrContains(received_, kEndOfHead)) LARDER_RETURN_IF_ERROR(ReceiveMore());
  HttpAnswer answer = {.head = received_.substr(0, received_.find(kEndOfHead) + kEndOfHead.size())};
  answer.status = static_cast<int>(NumberAfter(answer.head, "HTTP/1.1 "));
  const size_t length = NumberAfter(answer.head, "\nContent-Length: ");
  while (received_.size() < answer.head.size() + length) LARDER_RETURN_IF_ERROR(ReceiveMore());
  answer.body = received_.substr(answer.head.size(), length);
  received_.erase(0, answer.head.size() + length);
  return answer;
}

absl::StatusOr<HttpAnswer> HttpClient::Ask(std::string_view request) {
  LARDER_RETURN_IF_ERROR(Send(request));
  return Receive();
}

void HttpClient::EndOutput() { shutdown(socket_.get(), SHUT_WR); }

}  // namespace larder::serve
