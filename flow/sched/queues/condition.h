// A condition variable for waits that have deadlines.

#ifndef LARDER_FLOW_SCHED_QUEUES_CONDITION_H_
#define LARDER_FLOW_SCHED_QUEUES_CONDITION_H_

#include <pthread.h>

#include <chrono>
#include <ctime>
#include <mutex>

#include "flow/sched/message.h"

namespace larder::sched {

// Built against a C library before 2.30, std::condition_variable times its waits by the wall clock,
// which may be set back, and a far deadline overflows into a busy loop.
class Condition {
 public:
  Condition() {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&condition_, &attributes);
    pthread_condattr_destroy(&attributes);
  }
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition() { pthread_cond_destroy(&condition_); }

  void NotifyOne() { pthread_cond_signal(&condition_); }
  void NotifyAll() { pthread_cond_broadcast(&condition_); }

  // May return early.
  void Wait(std::unique_lock<std::mutex>& lock, Deadline deadline) {
    if (deadline == kNoDeadline) {
      pthread_cond_wait(&condition_, lock.mutex()->native_handle());
      return;
    }
    const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
    const timespec time = {seconds.time_since_epoch().count(),
                           std::chrono::nanoseconds(deadline - seconds).count()};
    pthread_cond_timedwait(&condition_, lock.mutex()->native_handle(), &time);
  }

  // Returns whether `holds` does.
  template <typename Predicate>
  bool Await(std::unique_lock<std::mutex>& lock, Deadline deadline, const Predicate& holds) {
    while (!holds()) {
      if (deadline <= Clock::now()) return false;
      Wait(lock, deadline);
    }
    return true;
  }

 private:
  pthread_cond_t condition_;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_CONDITION_H_
