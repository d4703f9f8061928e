#include "base/concurrency/background_thread.h"

#include <system_error>
#include <utility>

namespace larder {

BackgroundThread::~BackgroundThread() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void BackgroundThread::Offer(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  if (queue_.size() >= max_queued_) return;
  if (!thread_.joinable()) {
    try {
      thread_ = std::thread([this] { Run(); });
    } catch (const std::system_error&) {
      return;
    }
  }
  queue_.push_back(std::move(task));
  ++accepted_;
  changed_.notify_all();
}

void BackgroundThread::Drain() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this, goal = accepted_] { return finished_ >= goal; });
}

void BackgroundThread::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    std::function<void()> task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    task();
    task = nullptr;
    lock.lock();
    ++finished_;
    changed_.notify_all();
  }
}

}  // namespace larder
