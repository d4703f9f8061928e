// A pool of connections that exchanges pipelined commands with several Valkey servers concurrently,
// on the calling thread.

#ifndef LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_
#define LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/valkey/connection.h"

namespace larder::ps::valkey {

using Clock = std::chrono::steady_clock;

// If the password is empty, the client does not authenticate.
struct Credentials {
  std::string user;
  std::string password;
};

// The commands to send to one server, and their outcome.
struct CommandPipeline {
  Address address;
  std::vector<std::string_view> commands;
  // How many commands were answered. If not all, `failure` says why: Unavailable or
  // Unauthenticated.
  size_t answered = 0;
  absl::Status failure;
};

// Keeps idle connections. Thread-safe.
class ConnectionPool {
 public:
  using OnReply = absl::FunctionRef<void(size_t pipeline, size_t command, Reply reply)>;

  explicit ConnectionPool(Credentials credentials) : credentials_(std::move(credentials)) {}

  // Sends all pipelines, and passes their replies to `on_reply` as they arrive. Fails the
  // unfinished pipelines at the `deadline`, or once none of them has made progress for
  // `idle_timeout`.
  void Exchange(absl::Span<CommandPipeline> pipelines, Clock::time_point deadline,
                Clock::duration idle_timeout, OnReply on_reply);

 private:
  struct ActiveConnection {
    std::unique_ptr<ServerConnection> connection;  // Null once its pipeline has ended.
    bool authenticating = false;
  };

  absl::Status Start(const CommandPipeline& pipeline, ActiveConnection& active);
  static absl::Status Advance(size_t index, CommandPipeline& pipeline, ActiveConnection& active,
                              int revents, OnReply on_reply);
  // Ends a pipeline, and keeps its connection for reuse if `status` is OK.
  void Finish(CommandPipeline& pipeline, ActiveConnection& active, const absl::Status& status);

  const Credentials credentials_;
  std::mutex mutex_;
  std::multimap<Address, std::unique_ptr<ServerConnection>> idle_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_
