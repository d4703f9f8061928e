// One non-blocking, pipelined connection to a Valkey server, with the types for addresses and
// replies. Only this file's implementation includes hiredis's headers.

#ifndef LARDER_PS_STORE_VALKEY_CONNECTION_H_
#define LARDER_PS_STORE_VALKEY_CONNECTION_H_

#include <poll.h>

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/valkey/tls.h"

// NOLINTBEGIN(readability-identifier-naming)
struct redisContext;
struct redisReply;
// NOLINTEND(readability-identifier-naming)

namespace larder::ps::valkey {

struct Address {
  static constexpr int kDefaultPort = 6379;

  // "host:port", "[::1]:port", or either without the port. InvalidArgument otherwise.
  static absl::StatusOr<Address> Parse(std::string_view text, int default_port = kDefaultPort);
  std::string ToString() const;

  std::string host;
  int port = kDefaultPort;

  friend auto operator<=>(const Address&, const Address&) = default;
};

// A view of a server's reply. A part that the reply lacks reads as empty, zero or nil.
class Reply {
 public:
  explicit Reply(const redisReply* reply = nullptr) : reply_(reply) {}

  bool is_error() const;
  bool is_nil() const;
  // The text of a string, status or error reply.
  std::string_view text() const;
  int64_t integer() const;
  size_t size() const;
  Reply operator[](size_t i) const;

 private:
  const redisReply* reply_;
};

// Encodes a command in the wire protocol, RESP.
std::string Encode(absl::Span<const std::string_view> words);
void AppendEncoded(absl::Span<const std::string_view> words, std::string& commands);

// Never blocks, except to resolve a host name. Failures are Unavailable, or Unauthenticated for a
// refused certificate. A connection that has failed must not be used again. Not thread-safe.
class ServerConnection {
 public:
  // Starts to connect.
  static absl::StatusOr<std::unique_ptr<ServerConnection>> Open(
      const Address& address, const std::optional<TlsContext>& tls);

  ServerConnection(const ServerConnection&) = delete;
  ServerConnection& operator=(const ServerConnection&) = delete;
  ~ServerConnection();

  void Queue(std::string_view command) { (tls_ ? unencrypted_ : outgoing_) += command; }
  bool shaking_hands() const { return tls_ && !tls_->established(); }

  // Pass interest() to poll(), and then pass the resulting `revents` to Pump, which reads and
  // writes the socket.
  pollfd interest() const;
  absl::Status Pump(int revents);

  // The next reply, if it has arrived. The reply is valid until the next call.
  absl::StatusOr<std::optional<Reply>> Next();

 private:
  class Parser;

  explicit ServerConnection(redisContext* context);

  absl::Status Receive();
  absl::Status Send();

  redisContext* const context_;
  std::optional<TlsSession> tls_;
  // Only TLS uses these: commands that wait to be encrypted, and the data last received.
  std::string unencrypted_;
  std::string decrypted_;
  std::string outgoing_;
  size_t sent_ = 0;
  std::array<char, 64 << 10> received_;
  const std::unique_ptr<Parser> parser_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CONNECTION_H_
