// A TCP connection, with or without TLS, whose reads and writes all have time limits, and the
// certificate and key that a TLS server needs.

#ifndef LARDER_FLOW_SERVE_HTTP_CONNECTION_H_
#define LARDER_FLOW_SERVE_HTTP_CONNECTION_H_

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "base/file.h"

struct ssl_ctx_st;
struct ssl_st;

namespace larder::serve {

// A server's TLS certificate chain and private key. Copies share the OpenSSL context. Thread-safe
// once loaded.
struct TlsIdentity {
  // Both files are in PEM format. Fails as ReadFile does, or with InvalidArgument, naming the file,
  // if the certificate or the key cannot be used.
  static absl::StatusOr<TlsIdentity> Load(const std::string& certificate_path,
                                          const std::string& key_path);

  std::string certificate_chain;
  std::string private_key;
  std::shared_ptr<ssl_ctx_st> context;
};

// Owns its socket. Failures are reported by return values, as in POSIX. Not thread-safe.
class TcpConnection {
 public:
  using Duration = std::chrono::milliseconds;

  // `socket` must be non-blocking. If `tls` is not null, the first read performs the server's side
  // of the TLS handshake.
  TcpConnection(FileDescriptor socket, const TlsIdentity* tls);
  TcpConnection(const TcpConnection&) = delete;
  TcpConnection& operator=(const TcpConnection&) = delete;
  ~TcpConnection();

  int fd() const { return socket_.get(); }
  bool timed_out() const { return timed_out_; }

  // From now on, reads and writes fail once `total` has passed, or after `stall` without progress.
  void SetTimeouts(Duration total, Duration stall);

  // Waits until there is input to read or the peer has closed. Returns false after `timeout`, or if
  // the descriptor `interrupt` becomes readable first.
  bool AwaitInput(Duration timeout, int interrupt = -1);

  // Both return the number of bytes transferred: 0 at the end of the stream, and negative on
  // failure.
  ssize_t Read(char* out, size_t size);
  ssize_t Write(const char* bytes, size_t size);

  // Whether the peer has closed its side. Does not wait.
  bool PeerHasLeft() const;

  // Ends the output, then discards input until the peer closes too. Closing with input unread
  // resets the connection, and the peer might never see the reply.
  void Linger(Duration limit);

 private:
  // Retries one system call or TLS operation until it makes progress, fails or times out.
  ssize_t Transfer(bool reading, char* bytes, size_t size);
  bool Await(int events);

  FileDescriptor socket_;
  const bool encrypted_;
  ssl_st* session_ = nullptr;
  std::chrono::steady_clock::time_point deadline_;
  Duration stall_{0};
  bool timed_out_ = false;
  // The bytes from `begin_` to `end_` have been received but not yet returned by Read.
  std::array<char, 16384> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_CONNECTION_H_
