// A condition variable whose timed waits use the monotonic clock.

#ifndef LARDER_FLOW_SCHED_QUEUES_CONDITION_H_
#define LARDER_FLOW_SCHED_QUEUES_CONDITION_H_

#include <pthread.h>

#include <chrono>
#include <ctime>
#include <mutex>

#include "flow/sched/message.h"

namespace larder::sched {

// std::condition_variable does not serve here. Built against glibc before 2.30, it times its waits
// by the wall clock, which may be set back, and a distant deadline overflows into a busy loop.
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

  // May wake spuriously, before a notification or the deadline.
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

  // Waits until the predicate `holds` is true. Returns false if the deadline passes first.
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
