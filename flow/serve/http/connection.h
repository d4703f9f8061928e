// An accepted TCP connection, plain or under TLS, on which no call waits without a limit.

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

// What a server proves itself with. Thread-safe.
struct TlsIdentity {
  // Both files are PEM. An error names the one that cannot be used.
  static absl::StatusOr<TlsIdentity> Load(const std::string& certificate_path,
                                          const std::string& key_path);

  std::string certificate_chain;
  std::string private_key;
  std::shared_ptr<ssl_ctx_st> context;
};

// Not thread-safe.
class Connection {
 public:
  using Duration = std::chrono::milliseconds;

  // `socket` does not block. With `tls`, the first read shakes hands.
  Connection(FileDescriptor socket, const TlsIdentity* tls);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  int fd() const { return socket_.get(); }
  bool timed_out() const { return timed_out_; }

  // From now on, reads and writes fail once `total` has passed, or after `stall` without progress.
  void SetTimeouts(Duration total, Duration stall);

  // Waits for something to read, the end included. Gives up if `interrupt` becomes readable first.
  bool AwaitInput(Duration timeout, int interrupt = -1);

  // Both return how many bytes they moved: 0 at the end, and negative on failure.
  ssize_t Read(char* out, size_t size);
  ssize_t Write(const char* bytes, size_t size);

  // Whether the peer has closed its side. Does not wait.
  bool PeerHasLeft() const;

  // Ends the output, then discards input until the peer closes too. Closing with input unread
  // resets the connection, and the peer might never see the reply.
  void Linger(Duration limit);

 private:
  // Repeats one system call or TLS operation until the socket lets it through.
  ssize_t Transfer(bool reading, char* bytes, size_t size);
  bool Await(int events);

  FileDescriptor socket_;
  const bool encrypted_;
  ssl_st* session_ = nullptr;
  std::chrono::steady_clock::time_point deadline_;
  Duration stall_{0};
  bool timed_out_ = false;
  // What lies between `begin_` and `end_` is received but not yet read.
  std::array<char, 16384> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
};

}  // namespace larder::serve

#endif  // LARDER_FLOW_SERVE_HTTP_CONNECTION_H_
