// A pool of connections that exchanges pipelined commands with several Valkey servers concurrently,
// on the calling thread.

#ifndef LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_
#define LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/valkey/connection.h"
#include "ps/store/valkey/tls.h"

namespace larder::ps::valkey {

using Clock = std::chrono::steady_clock;

// What it takes to be let in by a server.
struct Access {
  std::string user;
  // If the password is empty, the client does not authenticate.
  std::string password;
  // The environment variable that holds the password, for messages.
  std::string password_variable;
  std::optional<TlsContext> tls;
};

// The commands to send to one server, and their outcome.
struct CommandPipeline {
  Address address;
  std::vector<std::string_view> commands;
  // How many commands were answered. If not all, `failure` says why: Unavailable or
  // Unauthenticated.
  size_t answered = 0;
  absl::Status failure;
  // Whether the failure shows that the server cannot be reached. The caller's deadline does not
  // show that, nor does a kept connection that broke, since servers close idle connections.
  bool unreachable = false;
};

// Keeps idle connections. Thread-safe.
class ConnectionPool {
 public:
  using OnReply = absl::FunctionRef<void(size_t pipeline, size_t command, Reply reply)>;

  // A server may stay silent for a third of the store's `timeout`, which leaves time to find and
  // try another server.
  ConnectionPool(Access access, Clock::duration timeout)
      : access_(std::move(access)), timeout_(timeout) {}

  // Sends all pipelines, and passes their replies to `on_reply` as they arrive. Fails the
  // unfinished pipelines at the `deadline`, or once all their servers have been silent too long.
  void Exchange(absl::Span<CommandPipeline> pipelines, Clock::time_point deadline,
                OnReply on_reply);
  // The same for one server, but sends the commands again if a kept connection has broken.
  absl::Status Exchange(const Address& server, absl::Span<const std::string> commands,
                        Clock::time_point deadline,
                        absl::FunctionRef<void(size_t command, Reply reply)> on_reply);

  // Whether the server was silent within the last timeout, and has not answered since. Asking it
  // would probably waste the caller's time.
  bool WasSilent(const Address& server);

  // Closes the idle connections to a server.
  void Disconnect(const Address& server);

  // Makes the running exchanges fail soon, and later exchanges at once.
  void Close() { closed_ = true; }

 private:
  struct ActiveConnection {
    std::unique_ptr<ServerConnection> connection;  // Null once its pipeline has ended.
    bool reused = false;
    bool authenticating = false;
  };

  absl::Status Start(const CommandPipeline& pipeline, ActiveConnection& active);
  absl::Status Advance(size_t index, CommandPipeline& pipeline, ActiveConnection& active,
                       int revents, OnReply on_reply) const;
  // Ends a pipeline, and keeps its connection for reuse if `status` is OK.
  void Finish(CommandPipeline& pipeline, ActiveConnection& active, const absl::Status& status);
  // Ends a pipeline that has run out of time, because its server was `silent` or at the deadline.
  void GiveUp(CommandPipeline& pipeline, ActiveConnection& active, bool silent);

  const Access access_;
  const Clock::duration timeout_;
  std::atomic<bool> closed_ = false;
  std::mutex mutex_;  // Guards the rest.
  std::multimap<Address, std::unique_ptr<ServerConnection>> idle_;
  std::map<Address, Clock::time_point> silent_at_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_
