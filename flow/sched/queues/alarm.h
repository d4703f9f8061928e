// A thread that calls a function at a given time.

#ifndef LARDER_FLOW_SCHED_QUEUES_ALARM_H_
#define LARDER_FLOW_SCHED_QUEUES_ALARM_H_

#include <functional>
#include <mutex>
#include <thread>

#include "flow/sched/message.h"
#include "flow/sched/queues/condition.h"

namespace larder::sched {

// Thread-safe.
class Alarm {
 public:
  explicit Alarm(std::function<void()> ring);
  ~Alarm() { Stop(); }

  // Only the earliest time is kept, so `ring` sets the next itself, and may find nothing due.
  void RingBy(Deadline time);

  // Waits for a call of `ring` that is under way, and allows no other. One thread may call it.
  void Stop();

 private:
  void Watch();

  const std::function<void()> ring_;
  std::mutex mutex_;
  Condition changed_;
  Deadline time_ = kNoDeadline;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_ALARM_H_
