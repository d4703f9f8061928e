// Reading several queues as one.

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

// Aligns what the queues bring and offers it to a sink, on whichever thread pushes or pokes. While
// the sink refuses, the queues are left to fill. The end of the stream is offered last, once each
// queue has brought its own or been closed. Thread-safe. The queues outlive it, and are not in use
// while it is made or destroyed.
class FanIn {
 public:
  // Called one at a time.
  struct Sinks {
    // Takes the message and returns true, or leaves it and calls Poke when it has room.
    std::function<bool(Message&)> offer;
    std::function<void(Message)> drop;
  };

  // `place` is as for Aligner. Nothing is read before the first push or Poke.
  FanIn(std::string place, std::vector<Tap> inputs, const Alignment& alignment, Sinks sinks);
  ~FanIn();

  void Poke() { strand_.Poke(); }

  // No group expires afterwards. One thread may call it.
  void StopTimer();

 private:
  void Work();
  void Expire();
  bool OfferAllReady();
  bool ReadOneFromEach();

  const std::vector<Tap> inputs_;
  const std::function<bool(Message&)> offer_;
  Aligner aligner_;
  std::deque<Message> ready_;
  std::vector<bool> ended_;
  Strand strand_;
  std::optional<Alarm> alarm_;  // One input needs none.
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_FAN_IN_H_
