// A strand runs a function on request, on the thread of one of the callers, and never on two
// threads at once. The function therefore needs neither a thread of its own nor a lock.

#ifndef LARDER_FLOW_SCHED_QUEUES_STRAND_H_
#define LARDER_FLOW_SCHED_QUEUES_STRAND_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

namespace larder::sched {

// Runs `work` at least once after each Wake, on one calling thread at a time, so state that only
// `work` touches needs no lock. If `work` is already running, Wake returns at once, even when
// called from inside `work`, and the running thread runs `work` again. Thread-safe.
class Strand {
 public:
  explicit Strand(std::function<void()> work) : work_(std::move(work)) {}

  void Wake() {
    if (wakes_.fetch_add(1, std::memory_order_acq_rel) != 0) return;
    int64_t answered = 1;
    do {
      work_();
      answered = wakes_.fetch_sub(answered, std::memory_order_acq_rel) - answered;
    } while (answered != 0);
  }

 private:
  const std::function<void()> work_;
  std::atomic<int64_t> wakes_ = 0;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_STRAND_H_
