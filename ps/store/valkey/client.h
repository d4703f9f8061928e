// A Valkey client for one server or a cluster. It routes each command to the server that owns its
// key, follows redirections and failovers, and retries transient failures.

#ifndef LARDER_PS_STORE_VALKEY_CLIENT_H_
#define LARDER_PS_STORE_VALKEY_CLIENT_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/valkey/connection.h"
#include "ps/store/valkey/connection_pool.h"
#include "ps/store/valkey/endpoint.h"
#include "ps/store/valkey/slot_map.h"

namespace larder::ps::valkey {

// Commands that each act on one key, and may be sent more than once. A read has a command for
// nearly every row, so they are encoded into one buffer.
class KeyCommands {
 public:
  KeyCommands() = default;
  KeyCommands(std::string_view key, absl::Span<const std::string_view> words) { Add(key, words); }

  void Add(std::string_view key, absl::Span<const std::string_view> words) {
    Add(SlotOf(key), words);
  }
  void Add(int slot, absl::Span<const std::string_view> words) {
    const size_t start = encoded_.size();
    AppendEncoded(words, encoded_);
    entries_.push_back({slot, start, encoded_.size() - start});
  }

  size_t size() const { return entries_.size(); }
  int slot(size_t i) const { return entries_[i].slot; }
  std::string_view encoded(size_t i) const {
    return {encoded_.data() + entries_[i].start, entries_[i].size};
  }

 private:
  struct Entry {
    int slot;
    size_t start;
    size_t size;
  };

  std::string encoded_;
  std::vector<Entry> entries_;
};

// Thread-safe.
class Client {
 public:
  using OnReply = absl::FunctionRef<absl::Status(size_t command, Reply reply)>;
  static absl::Status IgnoreReply(size_t /*command*/, Reply /*reply*/) { return absl::OkStatus(); }

  // Tries each host once. The errors are those of Topology::Discover.
  static absl::StatusOr<std::shared_ptr<Client>> Connect(const Endpoint& endpoint,
                                                         std::chrono::milliseconds timeout);

  // A client on the same connections whose calls share their waiting. Once a server has been out
  // for `patience`, every call that needs the server fails, at once, until a probe finds it back or
  // replaced. A client from Connect instead gives each call the whole timeout.
  std::shared_ptr<Client> WithPatience(Clock::duration patience) const;

  // Sends each server its commands in one pipeline, and calls `on_reply` once for each command, in
  // any order. Follows redirections, and retries after a lost connection, while the cluster is down
  // or on a primary's successor. Unavailable, with the last cause, if the timeout, the patience or
  // the retries run out. Any other error reply, or a failure of `on_reply`, fails the call.
  absl::Status Run(const KeyCommands& commands, OnReply on_reply = IgnoreReply);

  // Sends one server a command that has no key, without retries, and returns the text of its reply.
  absl::StatusOr<std::string> Ask(const Address& server, absl::Span<const std::string_view> words);

  // For a server that has become a replica. Its host name may now lead to its successor, but only
  // for new connections.
  void Reconnect(const Address& server);

  // The primaries as they were last known.
  std::vector<Address> Primaries();
  void RefreshPrimaries(Clock::time_point deadline);
  std::chrono::milliseconds timeout() const;

 private:
  struct Shared;
  // A command that is still to be answered.
  struct Task {
    size_t command = 0;
    std::optional<Address> asked_to;  // The target of an ASK redirection.
  };
  // One sending of the tasks, and its outcome.
  struct Round {
    Clock::time_point start;
    Clock::time_point deadline;
    std::vector<CommandPipeline> pipelines;
    // For each pipeline: the task of each command, which is null for ASKING, and the server's
    // error if it is out of service.
    std::vector<std::vector<const Task*>> senders;
    std::vector<absl::Status> out_of_service;
    std::set<Address> read_only;
    std::vector<Task> left;
    absl::Status transient_error;  // Why tasks are `left`, other than redirections.
    absl::Status failure;
  };

  Client(std::shared_ptr<Shared> shared, std::optional<Clock::duration> patience)
      : shared_(std::move(shared)), patience_(patience) {}

  void Route(const KeyCommands& commands, absl::Span<const Task> tasks, Round& round);
  // Fails if the round needs a server that has been out too long. Otherwise brings the round's
  // deadline forward to when that will be so.
  absl::Status CheckOutages(Round& round);
  void Send(const KeyCommands& commands, OnReply on_reply, Round& round);
  void HandleError(std::string_view error, size_t pipeline, size_t command, int slot, Round& round);
  void ReportOutages(const Round& round);

  const std::shared_ptr<Shared> shared_;
  const std::optional<Clock::duration> patience_;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CLIENT_H_
