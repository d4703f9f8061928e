#ifndef LARDER_CACHE_FUNCTION_THREAD_INDEX_H_
#define LARDER_CACHE_FUNCTION_THREAD_INDEX_H_

#include <cstddef>

namespace larder::function_cache_internal {

// A small number that one living thread has at a time, so that what it indexes needs no lock.
class ThreadIndex {
 public:
  static constexpr size_t kCount = 256;
  static constexpr size_t kNone = kCount;

  // The calling thread's, or kNone.
  static size_t Current() { return current; }

  // Gives the calling thread an index until it exits, if it has none and one is free.
  static void Claim();

 private:
  static void Release(void* taken_flag);

  static inline constinit thread_local size_t current = kNone;
};

}  // namespace larder::function_cache_internal

#endif  // LARDER_CACHE_FUNCTION_THREAD_INDEX_H_
