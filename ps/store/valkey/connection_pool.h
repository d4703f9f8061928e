// Talking to several servers at once.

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

// No password, no authentication.
struct Credentials {
  std::string user;
  std::string password;
};

// Commands for one server, and what became of them.
struct Pipeline {
  Address address;
  std::vector<std::string_view> commands;
  // How many were answered. If not all, `failure` says why: Unavailable or Unauthenticated.
  size_t answered = 0;
  absl::Status failure;
};

// Keeps idle connections. Thread-safe.
class ConnectionPool {
 public:
  using OnReply = absl::FunctionRef<void(size_t pipeline, size_t command, Reply reply)>;

  explicit ConnectionPool(Credentials credentials) : credentials_(std::move(credentials)) {}

  // Sends all pipelines and takes their replies as they come. Gives up on those that are left at
  // the `deadline`, or when none of them has stirred for the time of `patience`.
  void Exchange(absl::Span<Pipeline> pipelines, Clock::time_point deadline,
                Clock::duration patience, OnReply on_reply);

 private:
  struct Line {
    std::unique_ptr<Connection> connection;  // Null once its pipeline has ended.
    bool authenticating = false;
  };

  absl::Status Start(const Pipeline& pipeline, Line& line);
  static absl::Status Advance(size_t index, Pipeline& pipeline, Line& line, int revents,
                              OnReply on_reply);
  // Ends a pipeline, and keeps its connection if it went well.
  void Finish(Pipeline& pipeline, Line& line, const absl::Status& status);

  const Credentials credentials_;
  std::mutex mutex_;
  std::multimap<Address, std::unique_ptr<Connection>> idle_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CONNECTION_POOL_H_
