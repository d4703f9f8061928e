#include "flow/serve/net/listener.h"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace larder::serve {

absl::StatusOr<Listener> Listener::Open(const std::string& host, int port) {
  const std::string place = HostAndPort(host, port);
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &found)) {
    return absl::InvalidArgumentError(
        absl::StrCat(place, ": cannot listen: ", gai_strerror(error)));
  }
  const absl::Cleanup free_found = [found] { freeaddrinfo(found); };

  FileDescriptor fd(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // SO_REUSEADDR lets a restarted server bind its port at once. SO_REUSEPORT is not set, because it
  // would let a second server share the port.
  const int on = 1;
  sockaddr_storage storage = {};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> digits;
  std::array<char, NI_MAXSERV> service;
  if (fd.get() < 0 || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
      bind(fd.get(), found->ai_addr, found->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0 ||
      getsockname(fd.get(), address, &size) != 0 ||
      getnameinfo(address, size, digits.data(), digits.size(), service.data(), service.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return FileErrorFromErrno(place, "listen");
  }
  return Listener{std::move(fd), digits.data(), std::atoi(service.data())};
}

bool Listener::IsLoopback() const { return host.starts_with("127.") || host == "::1"; }

std::string HostAndPort(const std::string& host, int port) {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

}  // namespace larder::serve
