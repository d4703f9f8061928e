// A timer with its own thread, which calls a function at a requested time. The scheduler uses it
// for requests' deadlines and for the timeouts of joins.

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
  explicit Alarm(std::function<void()> callback);
  ~Alarm() { Stop(); }

  // Schedules the callback for `time`, unless it is already scheduled earlier. Only the earliest
  // time is kept, so the callback must schedule the next call itself, and may find nothing due.
  void FireBy(Deadline time);

  // Waits for a running callback, and prevents further calls. Only one thread may call Stop.
  void Stop();

 private:
  void Watch();

  const std::function<void()> callback_;
  std::mutex mutex_;
  Condition changed_;
  Deadline time_ = kNoDeadline;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_ALARM_H_
