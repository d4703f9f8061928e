// Keeps objects that are costly to make, such as streams with their scratch memory, between the
// calls that use them. Each concurrent call takes an object of its own, and gives it back.

#ifndef LARDER_BASE_CONCURRENCY_IDLE_POOL_H_
#define LARDER_BASE_CONCURRENCY_IDLE_POOL_H_

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace larder {

// Thread-safe. The pool owns the idle objects, and a caller owns the objects that it has taken.
template <typename T>
class IdlePool {
 public:
  // Past `capacity` idle objects, the one that has been idle longest is destroyed.
  explicit IdlePool(size_t capacity = std::numeric_limits<size_t>::max()) : capacity_(capacity) {}

  // Returns the most recently used object for which `suits(object)` is true, or null if there is
  // none. `suits` runs under the pool's lock.
  template <typename Predicate>
  std::unique_ptr<T> TakeIf(const Predicate& suits) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(),
                                    [&](const std::unique_ptr<T>& each) { return suits(*each); });
    if (found == idle_.rend()) return nullptr;
    std::unique_ptr<T> object = std::move(*found);
    idle_.erase(std::next(found).base());
    return object;
  }

  // Returns the most recently used object, whose memory is the likeliest to be cached, or null.
  std::unique_ptr<T> Take() {
    return TakeIf([](const T&) { return true; });
  }

  void GiveBack(std::unique_ptr<T> object) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(object));
    if (idle_.size() > capacity_) idle_.erase(idle_.begin());
  }

 private:
  const size_t capacity_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;  // The least recently used comes first.
};

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_IDLE_POOL_H_
