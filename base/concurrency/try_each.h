// Loops that are parallel if they are given a thread pool. For tasks that can fail, the error does
// not depend on thread scheduling.

#ifndef LARDER_BASE_CONCURRENCY_TRY_EACH_H_
#define LARDER_BASE_CONCURRENCY_TRY_EACH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/thread_pool.h"

namespace larder {

// Runs `task` for each index below `count`, on `pool` unless that is null.
inline void ForEach(ThreadPool* pool, size_t count, absl::FunctionRef<void(int64_t index)> task) {
  if (pool != nullptr) return pool->ParallelFor(static_cast<int64_t>(count), task);
  for (size_t i = 0; i < count; ++i) task(static_cast<int64_t>(i));
}

// Like ForEach, but returns the failure with the lowest index. The tasks after it may be skipped.
inline absl::Status TryEach(ThreadPool* pool, size_t count,
                            absl::FunctionRef<absl::Status(size_t index)> task) {
  std::mutex mutex;
  absl::Status failure;
  std::atomic<size_t> failed_at = count;
  ForEach(pool, count, [&](size_t index) {
    if (index > failed_at) return;
    absl::Status status = task(index);
    if (status.ok()) return;
    const std::scoped_lock lock(mutex);
    if (index > failed_at) return;
    failed_at = index;
    failure = std::move(status);
  });
  return failure;
}

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_TRY_EACH_H_
