// A Valkey client for one server or a cluster. It routes each command to the server that owns its
// key, follows redirections and retries transient failures.

#ifndef LARDER_PS_STORE_VALKEY_CLIENT_H_
#define LARDER_PS_STORE_VALKEY_CLIENT_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "ps/store/valkey/connection.h"
#include "ps/store/valkey/connection_pool.h"
#include "ps/store/valkey/server_info.h"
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

  // Tries each seed once. Unavailable if none answers; Unauthenticated for a wrong password.
  static absl::StatusOr<std::shared_ptr<Client>> Connect(absl::Span<const Address> seeds,
                                                         Credentials credentials,
                                                         std::chrono::milliseconds timeout);

  // Sends each server its commands in one pipeline, and calls `on_reply` once for each command, in
  // any order. Follows redirections, and retries after a lost connection or while the cluster is
  // down. Unavailable, with the last cause, if the timeout or the retries run out. Any other error
  // reply, or a failure of `on_reply`, fails the call.
  absl::Status Run(const KeyCommands& commands, OnReply on_reply = IgnoreReply);

  // Waits until the connected replicas have all the writes that their primaries have now.
  // Unavailable if that takes longer than the timeout; PermissionDenied if the user may not run
  // INFO or WAIT.
  absl::Status AwaitReplicas();

  // FailedPrecondition if a primary may evict keys that have no expiry, which would include rows.
  // PermissionDenied if the user may not run INFO.
  absl::Status CheckEvictsNothing();

 private:
  // A command that is still to be answered.
  struct Task {
    size_t command = 0;
    std::optional<Address> asked_to;  // The target of an ASK redirection.
  };
  // The outcome of sending the tasks once.
  struct Round {
    std::vector<Task> left;
    absl::Status transient_error;  // Why tasks are `left`, other than redirections.
    absl::Status failure;
  };

  Client(const Address& seed, Credentials credentials, std::chrono::milliseconds timeout)
      : timeout_(timeout), pool_(std::move(credentials)), slots_(seed) {}

  Round Send(const KeyCommands& commands, absl::Span<const Task> tasks, Clock::time_point deadline,
             OnReply on_reply);
  void HandleError(std::string_view error, const Address& from, size_t command, int slot,
                   Round& round);
  // Asks one server for the owners of all slots.
  absl::Status LearnSlots(const Address& from, Clock::time_point deadline);
  void RefreshSlots(Clock::time_point deadline);
  std::vector<Address> FindPrimaries();
  // Sends one server a command that has no key, once, and returns the text of its reply.
  absl::StatusOr<std::string> Ask(const Address& server, absl::Span<const std::string_view> words);
  absl::StatusOr<ServerInfo> AskInfo(const Address& server, std::string_view section);
  absl::Status CheckPrimariesEvictNothing();
  absl::Status AwaitReplicasOf(const Address& primary);
  // How long a server may stay silent. It is less than the timeout, to leave time to try another
  // server.
  Clock::duration idle_timeout() const { return Clock::duration(timeout_) / 3; }

  const std::chrono::milliseconds timeout_;
  ConnectionPool pool_;
  std::atomic<bool> clustered_ = false;
  std::mutex mutex_;  // Guards the rest.
  SlotMap slots_;
  size_t next_node_to_ask_ = 0;
};

}  // namespace larder::ps::valkey

#endif  // LARDER_PS_STORE_VALKEY_CLIENT_H_
