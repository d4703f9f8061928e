// The client's side of TLS, as a transformation of bytes. The caller reads and writes the socket,
// so nothing here blocks or raises SIGPIPE. Only this file's implementation includes OpenSSL's
// headers.

#ifndef LARDER_PS_STORE_VALKEY_TLS_H_
#define LARDER_PS_STORE_VALKEY_TLS_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

// NOLINTBEGIN(readability-identifier-naming)
struct ssl_ctx_st;
struct ssl_st;
// NOLINTEND(readability-identifier-naming)

namespace larder::ps::valkey {

// The files are PEM, and every member may be empty.
struct TlsOptions {
  // The authorities to trust in place of the system's.
  std::string ca_file;
  // The client's certificate chain, and its key if that is not in the same file.
  std::string certificate_file;
  std::string key_file;
  // The name that the servers' certificates must have, in place of each server's host.
  std::string server_name;
};

// One connection's TLS state. A failure is Unauthenticated if either side refuses the other's
// certificate, and otherwise Unavailable. A session that has failed must not be used again. Not
// thread-safe.
class TlsSession {
 public:
  // Whether the handshake has ended, so that Encrypt takes data.
  bool established() const;

  // Appends to `wire` what the session has to send. Once the session is established, that includes
  // all of `plain`, which is then cleared.
  absl::Status Encrypt(std::string& plain, std::string& wire);
  // Takes in bytes from the server, and appends the data that they complete to `plain`.
  absl::Status Decrypt(std::string_view wire, std::string& plain);

 private:
  friend class TlsContext;

  explicit TlsSession(ssl_st* session);

  // OK if the call that returned `result` only needs more bytes from the server.
  absl::Status StatusOf(int result) const;
  void TakeOutput(std::string& wire);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

// The certificates that a store's connections share. Copies share them too. Thread-safe.
class TlsContext {
 public:
  // Reads the files. InvalidArgument if one cannot be used.
  static absl::StatusOr<TlsContext> Load(const TlsOptions& options);

  // A session that accepts only a trusted certificate for `host`, a name or an IP address. It may
  // outlive the context.
  absl::StatusOr<TlsSession> NewSession(const std::string& host) const;

 private:
  TlsContext(std::shared_ptr<ssl_ctx_st> context, std::string server_name)
      : context_(std::move(context)), server_name_(std::move(server_name)) {}

  std::shared_ptr<ssl_ctx_st> context_;
  std::string server_name_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_TLS_H_
