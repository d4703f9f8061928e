// A thread pool for short data-parallel loops, such as those of the CPU kernels. The pool owns its
// threads, and must outlive the calls on it. No operation returns an error.

#ifndef LARDER_BASE_THREAD_POOL_H_
#define LARDER_BASE_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace larder {

// Runs one loop at a time on `size() - 1` workers and the calling thread. If the pool is busy with
// another caller's loop or an enclosing loop, the new loop runs on its calling thread alone, so no
// call ever waits for another call. Workers spin briefly after a loop and then sleep. Thread-safe.
class ThreadPool {
 public:
  // `size` includes the calling thread, and a size below 1 counts as 1. If the system refuses to
  // start a thread, the pool is smaller than requested.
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

  // A caller publishes `loop_` and then increments `epoch_` to wake the workers. `visitors_` counts
  // the workers that may be using the loop: a worker increments it before it reads `loop_`. So the
  // caller may destroy the loop once it has cleared `loop_` and seen `visitors_` at zero.
  alignas(64) std::atomic<uint32_t> epoch_ = 0;
  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<int> visitors_ = 0;
  alignas(64) std::atomic<bool> taken_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace larder

#endif  // LARDER_BASE_THREAD_POOL_H_
