// A background thread with a bounded queue of tasks, for work that only improves speed, such as
// prefetching.

#ifndef LARDER_BASE_CONCURRENCY_BACKGROUND_THREAD_H_
#define LARDER_BASE_CONCURRENCY_BACKGROUND_THREAD_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace larder {

// Runs tasks in order, on a thread that starts with the first task. The destructor waits for all
// queued tasks. Thread-safe.
class BackgroundThread {
 public:
  explicit BackgroundThread(size_t max_queued) : max_queued_(max_queued) {}
  BackgroundThread(const BackgroundThread&) = delete;
  BackgroundThread& operator=(const BackgroundThread&) = delete;
  ~BackgroundThread();

  // Drops the task if the queue is full or the system refuses a thread.
  void Offer(std::function<void()> task);

  // Waits for the tasks that were offered before the call.
  void Drain();

 private:
  void Run();

  const size_t max_queued_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> queue_;
  int64_t accepted_ = 0;
  int64_t finished_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_BACKGROUND_THREAD_H_
