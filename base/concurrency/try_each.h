// A parallel loop over tasks that can fail, whose error does not depend on thread scheduling.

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

// Runs `task` for each index below `count`, on `pool` unless that is null. Returns the failure with
// the lowest index; the tasks after it may be skipped.
inline absl::Status TryEach(ThreadPool* pool, size_t count,
                            absl::FunctionRef<absl::Status(size_t index)> task) {
  std::mutex mutex;
  absl::Status failure;
  std::atomic<size_t> failed_at = count;
  const auto run = [&](size_t index) {
    if (index > failed_at) return;
    absl::Status status = task(index);
    if (status.ok()) return;
    const std::scoped_lock lock(mutex);
    if (index > failed_at) return;
    failed_at = index;
    failure = std::move(status);
  };
  if (pool == nullptr) {
    for (size_t i = 0; i < count; ++i) run(i);
  } else {
    pool->ParallelFor(static_cast<int64_t>(count), run);
  }
  return failure;
}

}  // namespace larder

#endif  // LARDER_BASE_CONCURRENCY_TRY_EACH_H_
