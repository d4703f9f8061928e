// The values that some rows of a table give to one input. The functions are thread-safe, and fail
// only for lack of memory.

#ifndef LARDER_FLOW_IO_BATCHES_COLUMNS_CELLS_H_
#define LARDER_FLOW_IO_BATCHES_COLUMNS_CELLS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/tensor.h"

namespace larder {

// Row r has the elements of the vector `values` from starts[r] up to starts[r + 1].
struct Cells {
  int64_t LengthOf(int64_t row) const { return starts[row + 1] - starts[row]; }
  Tensor Rows(int64_t begin, int64_t end) const { return values.Rows(starts[begin], starts[end]); }

  Tensor values;
  std::vector<int64_t> starts = {0};
};

// Gives each row the values that it has in each of the columns, in their order.
absl::StatusOr<Cells> Interleave(absl::Span<const Cells> columns);

// Gives each of `rows`, which ascend, the values `fill` in place of its own.
absl::StatusOr<Cells> Refill(const Cells& cells, absl::Span<const int64_t> rows,
                             const Tensor& fill);

}  // namespace larder

#endif  // LARDER_FLOW_IO_BATCHES_COLUMNS_CELLS_H_
