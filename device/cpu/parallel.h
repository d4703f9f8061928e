// Splits a CPU kernel's loop among the threads of a pool, if the loop is costly enough to gain from
// that.

#ifndef LARDER_DEVICE_CPU_PARALLEL_H_
#define LARDER_DEVICE_CPU_PARALLEL_H_

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "base/thread_pool.h"

namespace larder {

// Calls `work(begin, end)` on ranges that cover [0, count), where an index takes about as long as
// streaming `cost` floats through the cache. The ranges depend only on the arguments and the pool's
// size, never on whether the pool is free.
template <typename Work>
void ForRanges(ThreadPool& pool, int64_t count, int64_t cost, const Work& work) {
  // A few microseconds of work. A smaller range is not worth handing to another core.
  constexpr int64_t kMinRangeCost = 16384;
  if (count == 1 || count * cost < 2 * kMinRangeCost) {
    if (count > 0) work(int64_t{0}, count);
    return;
  }
  pool.ParallelForRanges(count, std::max<int64_t>(kMinRangeCost / cost, 1), work);
}

// As ForRanges, for work that returns a status. Returns the failure of the earliest range.
template <typename Work>
absl::Status TryRanges(ThreadPool& pool, int64_t count, int64_t cost, const Work& work) {
  std::mutex mutex;
  absl::Status failure;
  int64_t failed_at = count;
  ForRanges(pool, count, cost, [&](int64_t begin, int64_t end) {
    absl::Status status = work(begin, end);
    if (status.ok()) return;
    const std::scoped_lock lock(mutex);
    if (begin < failed_at) {
      failed_at = begin;
      failure = std::move(status);
    }
  });
  return failure;
}

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_PARALLEL_H_
