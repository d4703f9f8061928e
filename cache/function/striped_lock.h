#ifndef LARDER_CACHE_FUNCTION_STRIPED_LOCK_H_
#define LARDER_CACHE_FUNCTION_STRIPED_LOCK_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>

namespace larder::function_cache_internal {

// A readers-writer lock for very short sections and rare writers. A reader takes only its thread's
// stripe, which costs one atomic exchange on a cache line that other threads seldom touch. A writer
// takes them all. Both this and a Stripe work with std::scoped_lock.
class StripedLock {
 public:
  class alignas(64) Stripe {
   public:
    void lock() {
      while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
        std::this_thread::yield();
      }
    }
    void unlock() { held_.store(false, std::memory_order_release); }

    // For the holder, who therefore needs no atomic addition.
    void Count() {
      count_.store(count_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    }

   private:
    friend class StripedLock;

    std::atomic<bool> held_ = false;
    std::atomic<int64_t> count_ = 0;
  };

  Stripe& ThisThreadsStripe() {
    static constinit std::atomic<size_t> threads_seen = 0;
    static constinit thread_local size_t index = kStripes;
    if (index == kStripes) [[unlikely]] {
      index = threads_seen.fetch_add(1, std::memory_order_relaxed) % kStripes;
    }
    return stripes_[index];
  }

  void lock() {
    for (Stripe& stripe : stripes_) stripe.lock();
  }
  void unlock() {
    for (Stripe& stripe : stripes_) stripe.unlock();
  }

  // How often Count was called, over all stripes.
  int64_t TotalCount() const {
    int64_t total = 0;
    for (const Stripe& stripe : stripes_) total += stripe.count_.load(std::memory_order_relaxed);
    return total;
  }

 private:
  static constexpr size_t kStripes = 32;

  std::array<Stripe, kStripes> stripes_;
};

}  // namespace larder::function_cache_internal

#endif  // LARDER_CACHE_FUNCTION_STRIPED_LOCK_H_
