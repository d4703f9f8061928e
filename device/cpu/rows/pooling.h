// The vectorised loop that pools bags of table rows on the CPU. It runs on one thread, and the
// CPU's row kernels split the bags among threads.

#ifndef LARDER_DEVICE_CPU_ROWS_POOLING_H_
#define LARDER_DEVICE_CPU_ROWS_POOLING_H_

#include <cstdint>

#include "absl/types/span.h"
#include "device/row_kernels.h"

namespace larder {

// Pools the bags [begin, end), counting through the bags of all `tasks` in order.
void PoolBags(absl::Span<const PoolTask> tasks, int64_t begin, int64_t end);

// The address of the row with this index. Uses unsigned arithmetic, because an index may itself be
// an address.
inline std::byte* RowAddress(const RowList& rows, int64_t index) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(rows.base + static_cast<uintptr_t>(index) * rows.stride);
}

}  // namespace larder

#endif  // LARDER_DEVICE_CPU_ROWS_POOLING_H_
