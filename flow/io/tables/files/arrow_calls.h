// Calls into the Arrow library, with a limit on its memory. Its failures travel as exceptions, as
// those of its Parquet part do anyway, and Guarded turns them into a status at this library's edge.

#ifndef LARDER_FLOW_IO_TABLES_FILES_ARROW_CALLS_H_
#define LARDER_FLOW_IO_TABLES_FILES_ARROW_CALLS_H_

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "arrow/memory_pool.h"
#include "arrow/result.h"

namespace larder {

// The pool for all of Arrow's buffers. It is thread-safe, and is never destroyed.
arrow::MemoryPool* ArrowPool();

inline void Check(const arrow::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Take(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

// Runs `work`, during which the pool may grow by `limit` bytes on this thread. Past that the result
// is ResourceExhausted. Any other exception is DataLoss, whose message starts with `failure`.
absl::Status Guarded(int64_t limit, std::string_view failure,
                     absl::FunctionRef<absl::Status()> work);

}  // namespace larder

#endif  // LARDER_FLOW_IO_TABLES_FILES_ARROW_CALLS_H_
