// The input side of a stage. A FanIn reads several queues, joins their messages with an Aligner,
// and offers each joined message to a sink.

#ifndef LARDER_FLOW_SCHED_QUEUES_FAN_IN_H_
#define LARDER_FLOW_SCHED_QUEUES_FAN_IN_H_

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "flow/sched/message.h"
#include "flow/sched/queues/alarm.h"
#include "flow/sched/queues/aligner.h"
#include "flow/sched/queues/queue.h"
#include "flow/sched/queues/strand.h"
#include "flow/sched/settings.h"

namespace larder::sched {

// The work runs on whichever thread pushes to a queue or calls Wake. While the sink refuses a
// message, the queues are left to fill, which gives backpressure. The end of the stream is offered
// last, once every queue has delivered its end-of-stream message or has been closed.
//
// Thread-safe. The queues must outlive the FanIn, and must not be in use while it is constructed or
// destroyed.
class FanIn {
 public:
  // The sinks are never called concurrently.
  struct Sinks {
    // Takes the message and returns true, or returns false and calls Wake later, when there is
    // room.
    std::function<bool(Message&)> offer;
    std::function<void(Message)> drop;
  };

  // `error_prefix` is as for Aligner. Nothing is read before the first push or Wake.
  FanIn(std::string error_prefix, std::vector<QueueBinding> inputs, const Alignment& alignment,
        Sinks sinks);
  ~FanIn();

  void Wake() { strand_.Wake(); }

  // Stops the timer that expires incomplete groups. Only one thread may call this.
  void StopTimer();

 private:
  void Work();
  void Expire();
  bool OfferAllReady();
  bool ReadOneFromEach();

  const std::vector<QueueBinding> inputs_;
  const std::function<bool(Message&)> offer_;
  Aligner aligner_;
  std::deque<Message> ready_;
  std::vector<bool> ended_;
  Strand strand_;
  std::optional<Alarm> alarm_;  // Absent with one input, whose groups are never incomplete.
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_FAN_IN_H_
