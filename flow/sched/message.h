// A Message carries one request's tensors, or its error, through the scheduler's queues. This file
// also defines the scheduler's types for time, for transaction ids, which identify requests, and
// for notes, which are named numbers that a model reports with its outputs.
//
// Messages and notes are copyable values, safe to read from several threads. Copies of a message
// share their tensors' memory.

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

// Identifies a request within its pipeline. Ids count up from 1.
using TransactionId = uint64_t;

// A named number that a model reports with a run, such as the generation of the tables that the run
// read. Every request in the run gets the note. The scheduler does not interpret notes.
struct Note {
  friend auto operator<=>(const Note&, const Note&) = default;

  std::string stage;  // Filled in by the stage.
  std::string name;
  int64_t value = 0;
};

struct Message {
  // Returns a message of the same request, with other tensors.
  Message With(std::vector<Tensor> contents) const {
    return {transaction, label, {}, false, std::move(contents), abandoned, notes, waiting_since};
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
  // The tensors' memory is shared with other queues, so it must never be written.
  std::vector<Tensor> tensors;
  // A stop is requested once the request has ended, so that nobody waits for the answer. Whoever
  // holds the message may then drop it.
  std::stop_token abandoned;
  // The notes of the runs that produced the tensors.
  std::vector<Note> notes;
  // When the request was admitted, or when the last of the runs that produced the tensors ended.
  // The default stands for a wait that is not measured.
  Clock::time_point waiting_since = Clock::time_point::max();
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_MESSAGE_H_
