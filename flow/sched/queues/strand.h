// Work that needs no thread of its own.

#ifndef LARDER_FLOW_SCHED_QUEUES_STRAND_H_
#define LARDER_FLOW_SCHED_QUEUES_STRAND_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <utility>

namespace larder::sched {

// Runs `work` at least once after each Poke, on one poking thread at a time, so what only `work`
// touches needs no lock. A Poke that finds it running, even one from inside it, returns at once.
// Thread-safe.
class Strand {
 public:
  explicit Strand(std::function<void()> work) : work_(std::move(work)) {}

  void Poke() {
    if (pokes_.fetch_add(1, std::memory_order_acq_rel) != 0) return;
    int64_t answered = 1;
    do {
      work_();
      answered = pokes_.fetch_sub(answered, std::memory_order_acq_rel) - answered;
    } while (answered != 0);
  }

 private:
  const std::function<void()> work_;
  std::atomic<int64_t> pokes_ = 0;
};

}  // namespace larder::sched

#endif  // LARDER_FLOW_SCHED_QUEUES_STRAND_H_
