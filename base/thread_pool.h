// Threads for short data-parallel loops.

#ifndef LARDER_BASE_THREAD_POOL_H_
#define LARDER_BASE_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace larder {

// Runs one loop at a time on `size() - 1` workers and the calling thread. A loop that finds the
// pool taken, by another caller or by an enclosing loop, runs on its caller alone, so no call ever
// waits for another. Workers spin for a moment after a loop and then sleep. Thread-safe.
class ThreadPool {
 public:
  // `size` counts the caller and is raised to 1. If the system refuses a thread, the pool is
  // smaller.
  explicit ThreadPool(int size);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Calls `task` once for each index in [0, count) and returns when all have ended. Tasks must not
  // throw or wait for each other.
  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t index)> task);

  // Covers [0, count) with ranges of about `grain` indices or more, a few for each thread.
  void ParallelForRanges(int64_t count, int64_t grain,
                         absl::FunctionRef<void(int64_t begin, int64_t end)> task);

 private:
  struct Loop;

  void Work();
  uint32_t AwaitEpochAfter(uint32_t seen);

  // A caller publishes `loop_` and then bumps `epoch_`. A worker enters `visitors_` before it reads
  // `loop_`, so the caller may drop the loop once it has cleared `loop_` and seen no visitors.
  alignas(64) std::atomic<uint32_t> epoch_ = 0;
  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> visitors_ = 0;
  alignas(64) std::atomic<bool> taken_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace larder

#endif  // LARDER_BASE_THREAD_POOL_H_
