// Decides when background work that makes a job faster, such as copying a table into memory, should
// give way to that job.
//
// A short job that keeps every core busy finishes sooner without the work, but nobody knows how
// long a job will be. So the work waits until a core is free, or until its absence has cost as much
// time as the rest of the work will. That time is measured on the blocks so far. For a copy it
// varies more than tenfold, because a virtual machine may have to get each fresh page from its
// host.

#ifndef LARDER_BASE_CONCURRENCY_PACER_H_
#define LARDER_BASE_CONCURRENCY_PACER_H_

#include <chrono>
#include <cstdint>
#include <ctime>

namespace larder {

// The CPU time of the calling thread or of the process, for CLOCK_THREAD_CPUTIME_ID or
// CLOCK_PROCESS_CPUTIME_ID.
inline std::chrono::nanoseconds CpuTime(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Serves one piece of work, which is done in equal blocks. It reads no clock itself. Not
// thread-safe.
class Pacer {
 public:
  using Duration = std::chrono::nanoseconds;
  static constexpr Duration kPause = std::chrono::milliseconds(20);

  Pacer(int64_t blocks, int cores) : blocks_left_(blocks), cores_(cores) {}

  void CountBlock(Duration cpu_time) {
    ++blocks_done_;
    --blocks_left_;
    work_time_ += cpu_time;
  }

  // `cpu_time` is what the whole process used during the pause.
  void CountPause(Duration cpu_time) {
    ++pauses_;
    has_free_core_ = cpu_time < kPause * (cores_ - 0.75);
  }

  // Whether to pause before the next block, given the time that the job has lost so far for want of
  // the work.
  bool ShouldPause(Duration lost) const {
    if (has_free_core_ || blocks_done_ == 0) return false;
    const Duration rest = work_time_ / blocks_done_ * blocks_left_;
    return rest > kPause && rest > lost + kPause * pauses_ / kPauseCostDivisor;
  }

 private:
  // Charging this share of each pause as lost time ensures that the work ends.
  static constexpr int kPauseCostDivisor = 100;

  int64_t blocks_left_;
  const int cores_;
  int64_t blocks_done_ = 0;
  int64_t pauses_ = 0;
  Duration work_time_{0};
  bool has_free_core_ = false;
};

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_PACER_H_
