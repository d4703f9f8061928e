#include "flow/serve/http/server.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <new>
#include <system_error>
#include <utility>

namespace larder::serve {
namespace {

// How long an idle connection stays open after a drain begins, in case a request is on its way.
constexpr TcpConnection::Duration kDrainGrace{250};
constexpr TcpConnection::Duration kLinger{2000};
constexpr TcpConnection::Duration kOverLimitTimeout{1000};
// The pause before the next accept, when the system has run out of descriptors or memory.
constexpr TcpConnection::Duration kAcceptPause{10};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(Listener listener,
                                                              HttpHandler& handler,
                                                              const HttpLimits& limits,
                                                              const TlsIdentity* tls) {
  std::unique_ptr<HttpServer> server(new HttpServer(std::move(listener), handler, limits, tls));
  if (server->drain_event_.get() < 0) return FileErrorFromErrno("HTTP server", "start");
  server->acceptor_ = std::thread(&HttpServer::AcceptUntilDraining, server.get());
  return server;
}

HttpServer::HttpServer(Listener listener, HttpHandler& handler, const HttpLimits& limits,
                       const TlsIdentity* tls)
    : listener_(std::move(listener)),
      handler_(handler),
      limits_(limits),
      tls_(tls),
      drain_event_(eventfd(0, EFD_CLOEXEC)) {}

HttpServer::~HttpServer() {
  Drain();
  if (acceptor_.joinable()) acceptor_.join();
}

void HttpServer::Drain() {
  draining_ = true;
  eventfd_write(drain_event_.get(), 1);
}

void HttpServer::AcceptUntilDraining() {
  const int listening = listener_.socket.get();
  // Connections that are in the listen backlog when the drain begins are served too.
  for (int left_to_drain = SOMAXCONN; !draining_ || left_to_drain-- > 0;) {
    const bool was_draining = draining_;
    FileDescriptor socket(accept4(listening, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket.get() >= 0) {
      Admit(std::move(socket));
    } else if (was_draining) {
      break;
    } else if (errno == EAGAIN) {
      std::array<pollfd, 2> watched = {{{listening, POLLIN}, {drain_event_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), -1);
    } else if (errno != ECONNABORTED) {
      std::this_thread::sleep_for(kAcceptPause);
    }
  }
  listener_.socket = FileDescriptor();
  for (Worker& worker : workers_) worker.thread.join();
}

void HttpServer::Admit(FileDescriptor socket) {
  workers_.remove_if([](Worker& worker) {
    if (!worker.is_done) return false;
    worker.thread.join();
    return true;
  });
  const auto spares = std::ranges::count(workers_, true, &Worker::over_limit);
  const bool over_limit = std::ssize(workers_) - spares >= limits_.max_connections;
  if (over_limit && spares >= kSpareConnections) return;
  Worker& worker = workers_.emplace_back();
  worker.over_limit = over_limit;
  try {
    worker.thread = std::thread([this, &worker, socket = std::move(socket)]() mutable {
      try {
        Serve(std::move(socket), worker.over_limit);
      } catch (const std::bad_alloc&) {
        // This connection is closed, and the others go on.
      }
      worker.is_done = true;
    });
  } catch (const std::system_error&) {
    workers_.pop_back();
  }
}

void HttpServer::Serve(FileDescriptor socket, bool over_limit) {
  // OpenSSL raises SIGPIPE if it writes to a client that has gone. Blocking the signal on this
  // thread turns that into an error, whatever the program does with signals.
  sigset_t broken_pipe;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, nullptr);

  HttpLimits limits = limits_;
  if (over_limit) limits.idle = limits.transfer = kOverLimitTimeout;
  TcpConnection connection(std::move(socket), tls_);
  const std::unique_ptr<HttpSession> session =
      HttpSession::Create(connection, handler_, limits, over_limit, draining_);
  while (connection.AwaitInput(limits.idle, drain_event_.get()) ||
         (draining_ && connection.AwaitInput(kDrainGrace))) {
    if (!session->Exchange()) return connection.Linger(kLinger);
  }
}

}  // namespace larder::serve
