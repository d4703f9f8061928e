#ifndef LARDER_PS_INTERNAL_GATE_H_
#define LARDER_PS_INTERNAL_GATE_H_

#include <condition_variable>
#include <mutex>

namespace larder::ps {

// A readers-writer lock. Unlike std::shared_mutex, a waiting writer holds back new readers, and any
// thread may unlock it, since a lease may end on another thread.
class Gate {
 public:
  void lock_shared() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !closed_; });
    ++readers_;
  }

  void unlock_shared() {
    const std::scoped_lock lock(mutex_);
    if (--readers_ == 0) changed_.notify_all();
  }

  void lock() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !closed_; });
    closed_ = true;
    changed_.wait(lock, [this] { return readers_ == 0; });
  }

  void unlock() {
    const std::scoped_lock lock(mutex_);
    closed_ = false;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int readers_ = 0;
  bool closed_ = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_GATE_H_
