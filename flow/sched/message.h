// What travels through the scheduler's queues.

#ifndef LARDER_FLOW_SCHED_MESSAGE_H_
#define LARDER_FLOW_SCHED_MESSAGE_H_

#include <chrono>
#include <compare>
#include <cstdint>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "device/tensor.h"

namespace larder::sched {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

// Numbers a pipeline's requests, from 1.
using TransactionId = uint64_t;

// A number that a model reports of one run, such as which generation of its tables it read. It
// reaches every request of that run. The scheduler gives it no meaning.
struct Note {
  friend auto operator<=>(const Note&, const Note&) = default;

  std::string stage;  // Filled in by the stage.
  std::string name;
  int64_t value = 0;
};

struct Message {
  // The same request, with other tensors.
  Message With(std::vector<Tensor> contents) const {
    return {transaction, label, {}, false, std::move(contents), abandoned, notes};
  }
  Message Failed(absl::Status cause) const {
    return {transaction, label, std::move(cause), false, {}, abandoned};
  }

  TransactionId transaction = 0;
  // Tells apart messages of one transaction that must not be joined with each other.
  uint64_t label = 0;
  // If not OK, there are no tensors, and each stage passes the message on without running.
  absl::Status status;
  // Marks a queue's last message, which carries nothing else.
  bool end_of_stream = false;
  // Shared with other queues, so never written to.
  std::vector<Tensor> tensors;
  // Stopped once nobody waits for the answer. Whoever holds the message may then drop it.
  std::stop_token abandoned;
  // Of the runs that the tensors come from.
  std::vector<Note> notes;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_MESSAGE_H_
