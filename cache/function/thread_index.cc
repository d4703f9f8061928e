#include "cache/function/thread_index.h"

#include <pthread.h>

#include <array>
#include <atomic>

namespace larder::function_cache_internal {
namespace {

constinit std::array<std::atomic<bool>, ThreadIndex::kCount> taken{};

}  // namespace

void ThreadIndex::Claim() {
  // A thread_local with a destructor would also work, but registering the destructor allocates.
  static pthread_key_t at_exit;
  static const bool has_key = pthread_key_create(&at_exit, Release) == 0;
  for (size_t index = 0; has_key && current == kNone && index < kCount; ++index) {
    if (taken[index].load(std::memory_order_relaxed) || taken[index].exchange(true)) continue;
    current = index;
    pthread_setspecific(at_exit, &taken[index]);
  }
}

void ThreadIndex::Release(void* taken_flag) {
  current = kNone;
  static_cast<std::atomic<bool>*>(taken_flag)->store(false);
}

}  // namespace larder::function_cache_internal
