#include "flow/io/batches/columns/cells.h"

#include <algorithm>
#include <functional>
#include <string>

#include "base/status.h"

namespace larder {
namespace {

// Calls `visit` with a null pointer to a type that can copy the elements.
template <typename Visit>
void WithElementType(DType type, Visit visit) {
  if (type == DType::kString) return visit(static_cast<std::string*>(nullptr));
  if (SizeOf(type) == 1) return visit(static_cast<uint8_t*>(nullptr));
  if (SizeOf(type) == 2) return visit(static_cast<uint16_t*>(nullptr));
  if (SizeOf(type) == 4) return visit(static_cast<uint32_t*>(nullptr));
  visit(static_cast<uint64_t*>(nullptr));
}

}  // namespace

absl::StatusOr<Cells> Interleave(absl::Span<const Cells> columns) {
  Cells joined = columns[0];
  if (columns.size() == 1) return joined;
  for (const Cells& column : columns.subspan(1))
    std::ranges::transform(joined.starts, column.starts, joined.starts.begin(), std::plus());
  LARDER_ASSIGN_OR_RETURN(joined.values,
                          Tensor::Allocate(joined.values.type(), {joined.starts.back()}));
  WithElementType(joined.values.type(), [&]<typename T>(T* /*type*/) {
    T* to = static_cast<T*>(joined.values.data());
    for (size_t row = 0; row + 1 < joined.starts.size(); ++row) {
      for (const Cells& column : columns) {
        const T* const from = static_cast<const T*>(column.values.data());
        for (int64_t at = column.starts[row]; at < column.starts[row + 1]; ++at) *to++ = from[at];
      }
    }
  });
  return joined;
}

absl::StatusOr<Cells> Refill(const Cells& cells, absl::Span<const int64_t> rows,
                             const Tensor& fill) {
  int64_t count = cells.starts.back();
  for (const int64_t row : rows) count += fill.element_count() - cells.LengthOf(row);
  Cells filled = {.starts = cells.starts};
  LARDER_ASSIGN_OR_RETURN(filled.values, Tensor::Allocate(fill.type(), {count}));
  WithElementType(fill.type(), [&]<typename T>(T* /*type*/) {
    for (int64_t row = 0; row + 1 < std::ssize(cells.starts); ++row) {
      const bool is_filled = !rows.empty() && rows.front() == row;
      if (is_filled) rows.remove_prefix(1);
      const int64_t length = is_filled ? fill.shape()[0] : cells.LengthOf(row);
      std::copy_n(is_filled ? static_cast<const T*>(fill.data())
                            : static_cast<const T*>(cells.values.data()) + cells.starts[row],
                  length, static_cast<T*>(filled.values.data()) + filled.starts[row]);
      filled.starts[row + 1] = filled.starts[row] + length;
    }
  });
  return filled;
}

}  // namespace larder
