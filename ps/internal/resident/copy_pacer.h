// Decides when the background copy of a resident table should give way to running batches.
//
// A short job that keeps every core busy finishes sooner without the copy, but nobody knows how
// long a job will be. So the copy waits until a core is free, or until its absence has cost as much
// time as the rest of the copy will. That cost is measured on the blocks so far. It varies more
// than tenfold, because a virtual machine may have to get each fresh page from its host.

#ifndef LARDER_PS_INTERNAL_RESIDENT_COPY_PACER_H_
#define LARDER_PS_INTERNAL_RESIDENT_COPY_PACER_H_

#include <chrono>
#include <cstdint>

namespace larder::ps {

// Serves one copy of one table. It reads no clock itself. Not thread-safe.
class CopyPacer {
 public:
  using Duration = std::chrono::nanoseconds;
  static constexpr Duration kPause = std::chrono::milliseconds(20);

  CopyPacer(int64_t blocks, int cores) : blocks_left_(blocks), cores_(cores) {}

  void CountBlock(Duration cpu_time) {
    ++blocks_done_;
    --blocks_left_;
    copy_time_ += cpu_time;
  }

  // `cpu_time` is what the whole process used during the pause.
  void CountPause(Duration cpu_time) {
    ++pauses_;
    has_free_core_ = cpu_time < kPause * (cores_ - 0.75);
  }

  // Whether to pause before the next block, given the time that batches have spent on reading this
  // table's store.
  bool ShouldPause(Duration read_time) const {
    if (has_free_core_ || blocks_done_ == 0) return false;
    const Duration rest = copy_time_ / blocks_done_ * blocks_left_;
    return rest > kPause &&
           rest > read_time * kMissCostPerRead + kPause * pauses_ / kHitCostDivisor;
  }

 private:
  // A miss costs its read, and about as much again to cache the row.
  static constexpr int kMissCostPerRead = 2;
  // Hits are a little slower than resident rows too. Charging this share of each pause for them
  // also ensures that the copy ends.
  static constexpr int kHitCostDivisor = 100;

  int64_t blocks_left_;
  const int cores_;
  int64_t blocks_done_ = 0;
  int64_t pauses_ = 0;
  Duration copy_time_{0};
  bool has_free_core_ = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_RESIDENT_COPY_PACER_H_
