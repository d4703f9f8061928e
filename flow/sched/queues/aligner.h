// Joining the messages of several inputs by transaction and label.

#ifndef LARDER_FLOW_SCHED_QUEUES_ALIGNER_H_
#define LARDER_FLOW_SCHED_QUEUES_ALIGNER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "flow/sched/message.h"
#include "flow/sched/settings.h"

namespace larder::sched {

// Each group that anyone still waits for leaves once: whole, as an error, or dropped. It has no
// clock and no thread of its own. Thread-compatible.
class Aligner {
 public:
  struct Input {
    std::string name;
    // Where each of its tensors goes in the joined message. All inputs together fill each once.
    std::vector<int> positions;
  };

  struct Sinks {
    std::function<void(Message)> pass;
    // Gets the error of a group that is not passed on. Without it, all are.
    std::function<void(Message)> drop;
  };

  // `place` starts the errors that arise here, unless it is empty.
  Aligner(std::string place, std::vector<Input> inputs, const Alignment& settings, Sinks sinks);

  // A failed message is passed on at once, in place of its group. What arrives for a group that has
  // left unfinished is discarded.
  void Add(int input, Message message, Clock::time_point now);

  bool HasGroupFor(const Message& message) const { return index_.contains(KeyOf(message)); }

  void Expire(Clock::time_point now);
  // Gives up on all incomplete groups, because their inputs have ended.
  void Flush();

  Deadline next_expiry() const { return groups_.empty() ? kNoDeadline : groups_.front().expiry; }
  int64_t incomplete_groups() const { return std::ssize(groups_); }

 private:
  using Key = std::pair<TransactionId, uint64_t>;

  struct Group {
    Message joined;
    std::vector<bool> arrived;
    size_t missing = 0;
    Deadline expiry;
  };
  using Groups = std::list<Group>;

  // Stands for a group that left unfinished, until its stragglers have come.
  struct Tombstone {
    size_t missing = 0;
    std::stop_token abandoned;
  };

  static Key KeyOf(const Message& message) { return {message.transaction, message.label}; }

  absl::Status Blame(absl::StatusCode code, std::string_view cause) const;
  void CheckTensorCount(int input, Message& message) const;
  void Place(int input, Message& part, Message& joined) const;
  bool DiscardsAsStraggler(const Message& message);
  Groups::iterator Open(const Message& first, Clock::time_point now);
  void MakeRoom();
  void GiveUp(Groups::iterator group, absl::StatusCode code, std::string_view when);
  void Reject(Message error) const;
  Message Close(Groups::iterator group);

  const std::string place_;
  const std::vector<Input> inputs_;
  const Alignment settings_;
  const Sinks sinks_;
  size_t tensor_count_ = 0;

  Groups groups_;  // Oldest first.
  std::map<Key, Groups::iterator> index_;
  std::map<Key, Tombstone> tombstones_;
  // Tombstones are bounded. Up to this key some are gone, so no group may open there, and a
  // straggler repeats its group's error.
  std::optional<Key> forgotten_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_ALIGNER_H_
