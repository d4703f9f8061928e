// An Aligner joins the messages that reach a stage through its input queues. Messages with the same
// transaction id and label (see message.h), one from each input, form a *group*, and each message
// is a *part* of its group. When all parts have arrived, the group becomes one message.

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

// Each group whose request has not ended leaves the aligner once: complete, as an error, or
// dropped. The aligner has no clock and no thread; the caller passes in the time.
// Thread-compatible.
class Aligner {
 public:
  struct Input {
    std::string name;
    // The position in the joined message of each of this input's tensors. All inputs together fill
    // each position exactly once.
    std::vector<int> positions;
  };

  struct Sinks {
    std::function<void(Message)> pass;
    // Receives the error of each dropped group. If this is null, all errors go to `pass`.
    std::function<void(Message)> drop;
  };

  // Unless `error_prefix` is empty, the aligner's own errors start with it.
  Aligner(std::string error_prefix, std::vector<Input> inputs, const Alignment& settings,
          Sinks sinks);

  // A failed message is passed on at once, in place of its group. A part that arrives after its
  // group has left incomplete, a straggler, is discarded.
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

  // Records a group that left incomplete, until all its stragglers have arrived.
  struct Tombstone {
    size_t missing = 0;
    std::stop_token abandoned;
  };

  static Key KeyOf(const Message& message) { return {message.transaction, message.label}; }

  absl::Status MakeError(absl::StatusCode code, std::string_view cause) const;
  void CheckTensorCount(int input, Message& message) const;
  void Place(int input, Message& part, Message& joined) const;
  bool DiscardsAsStraggler(const Message& message);
  Groups::iterator Open(const Message& first, Clock::time_point now);
  void MakeRoom();
  void GiveUp(Groups::iterator group, absl::StatusCode code, std::string_view when);
  void Reject(Message error) const;
  Message Close(Groups::iterator group);

  const std::string error_prefix_;
  const std::vector<Input> inputs_;
  const Alignment settings_;
  const Sinks sinks_;
  size_t tensor_count_ = 0;

  Groups groups_;  // Oldest first.
  std::map<Key, Groups::iterator> index_;
  std::map<Key, Tombstone> tombstones_;
  // The number of tombstones is bounded, and this is the highest key whose tombstone was evicted.
  // No group may open at or below this key. A message there that has no tombstone gets an error,
  // which may be its group's second.
  std::optional<Key> forgotten_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_ALIGNER_H_
