#include "flow/serve/http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "openssl/err.h"
#include "openssl/pem.h"
#include "openssl/ssl.h"

namespace larder::serve {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxPemBytes = 1 << 20;
constexpr size_t kMaxTransfer = 1 << 30;

absl::Status TlsError(const std::string& path, std::string_view what) {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": ", what, ": ", reason != nullptr ? reason : "unknown cause"));
}

// Without this callback, OpenSSL would prompt at the terminal for an encrypted key's password.
int NoPassword(char*, int, int, void*) { return -1; }

}  // namespace

absl::StatusOr<TlsIdentity> TlsIdentity::Load(const std::string& certificate_path,
                                              const std::string& key_path) {
  TlsIdentity identity;
  LARDER_ASSIGN_OR_RETURN(identity.certificate_chain, ReadFile(certificate_path, kMaxPemBytes));
  LARDER_ASSIGN_OR_RETURN(identity.private_key, ReadFile(key_path, kMaxPemBytes));
  SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  if (context == nullptr) return TlsError(certificate_path, "cannot set up TLS");
  identity.context.reset(context, SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_default_passwd_cb(context, NoPassword);
  if (SSL_CTX_use_certificate_chain_file(context, certificate_path.c_str()) != 1) {
    return TlsError(certificate_path, "is not a usable PEM certificate");
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_path.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return TlsError(key_path, "is not the certificate's key, in PEM and without a password");
  }
  return identity;
}

TcpConnection::TcpConnection(FileDescriptor socket, const TlsIdentity* tls)
    : socket_(std::move(socket)), encrypted_(tls != nullptr) {
  const int on = 1;
  setsockopt(fd(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  if (encrypted_) session_ = SSL_new(tls->context.get());
  if (session_ != nullptr) {
    SSL_set_fd(session_, fd());
    SSL_set_accept_state(session_);
  }
}

TcpConnection::~TcpConnection() { SSL_free(session_); }

void TcpConnection::SetTimeouts(Duration total, Duration stall) {
  deadline_ = Clock::now() + total;
  stall_ = stall;
  timed_out_ = false;
}

bool TcpConnection::AwaitInput(Duration timeout, int interrupt) {
  if (begin_ < end_ || (session_ != nullptr && SSL_has_pending(session_) == 1)) return true;
  std::array<pollfd, 2> watched = {{{fd(), POLLIN}, {interrupt, POLLIN}}};
  TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), static_cast<int>(timeout.count())));
  return watched[0].revents != 0;
}

ssize_t TcpConnection::Read(char* out, size_t size) {
  if (begin_ == end_) {
    const ssize_t received = Transfer(/*reading=*/true, buffer_.data(), buffer_.size());
    if (received <= 0) return received;
    begin_ = 0;
    end_ = received;
  }
  size = std::min(size, end_ - begin_);
  std::memcpy(out, buffer_.data() + begin_, size);
  begin_ += size;
  return static_cast<ssize_t>(size);
}

ssize_t TcpConnection::Write(const char* bytes, size_t size) {
  return Transfer(/*reading=*/false, const_cast<char*>(bytes), std::min(size, kMaxTransfer));
}

bool TcpConnection::PeerHasLeft() const {
  pollfd watched = {fd(), POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

void TcpConnection::Linger(Duration limit) {
  if (session_ != nullptr && SSL_is_init_finished(session_) == 1) SSL_shutdown(session_);
  shutdown(fd(), SHUT_WR);
  SetTimeouts(limit, limit);
  while (Await(POLLIN) && recv(fd(), buffer_.data(), buffer_.size(), 0) > 0) {
  }
}

ssize_t TcpConnection::Transfer(bool reading, char* bytes, size_t size) {
  if (encrypted_ && session_ == nullptr) return -1;
  while (Clock::now() < deadline_) {
    int awaited = reading ? POLLIN : POLLOUT;
    if (encrypted_) {
      ERR_clear_error();
      const int moved = reading ? SSL_read(session_, bytes, static_cast<int>(size))
                                : SSL_write(session_, bytes, static_cast<int>(size));
      if (moved > 0) return moved;
      const int error = SSL_get_error(session_, moved);
      if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
        return reading && error == SSL_ERROR_ZERO_RETURN ? 0 : -1;
      }
      awaited = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
    } else {
      const ssize_t moved =
          reading ? recv(fd(), bytes, size, 0) : send(fd(), bytes, size, MSG_NOSIGNAL);
      if (moved >= 0 || (errno != EAGAIN && errno != EINTR)) return moved;
    }
    if (!Await(awaited)) break;
  }
  timed_out_ = true;
  return -1;
}

bool TcpConnection::Await(int events) {
  const Duration left = std::min(stall_, std::chrono::ceil<Duration>(deadline_ - Clock::now()));
  pollfd watched = {fd(), static_cast<int16_t>(events)};
  return left.count() > 0 &&
         TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(left.count()))) > 0;
}

}  // namespace larder::serve
