// Gives each thread a small number, so that the function cache can keep per-thread state in an
// array without a lock. Internal: use function_cache.h.

#ifndef LARDER_CACHE_FUNCTION_THREAD_INDEX_H_
#define LARDER_CACHE_FUNCTION_THREAD_INDEX_H_

#include <cstddef>

namespace larder::function_cache_internal {

// No two living threads have the same index. A thread owns its index until it exits. Thread-safe.
class ThreadIndex {
 public:
  static constexpr size_t kCount = 256;
  static constexpr size_t kNone = kCount;

  // The calling thread's index, or kNone if it has no index.
  static size_t Current() { return current; }

  // Gives the calling thread an index until it exits, if it has none and one is free.
  static void Claim();

 private:
  static void Release(void* taken_flag);

  static inline constinit thread_local size_t current = kNone;
};

}  // namespace larder::function_cache_internal

#endif  // LARDER_CACHE_FUNCTION_THREAD_INDEX_H_
