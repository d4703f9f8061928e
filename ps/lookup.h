// A Lookup names the ids that a batch needs from one table, for RowCache::Acquire and Prefetch. It
// is a plain value that owns neither the table nor the ids, and may be read from any thread.
// RefusedIdOf tells which unknown id made an Acquire fail.

#ifndef LARDER_PS_LOOKUP_H_
#define LARDER_PS_LOOKUP_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_kernels.h"
#include "ps/table.h"

namespace larder::ps {

struct Lookup {
  Table* table = nullptr;
  // In host memory.
  absl::Span<const int64_t> ids;
  // An id that is not looked up, and becomes kNoRow in the row list. If unset, every int64 is an
  // id.
  std::optional<int64_t> padding_id;
  // Promises that every id but the padding lies in [0, rows), which saves a pass over them.
  bool ids_in_range = false;
};

// The unknown id that made a batch fail: the first such id in the first lookup that has any.
struct RefusedId {
  size_t lookup = 0;
  int64_t id = 0;

  friend bool operator==(const RefusedId&, const RefusedId&) = default;
};

// Set if RowCache::Acquire failed for an unknown id.
std::optional<RefusedId> RefusedIdOf(const absl::Status& status);

namespace internal {

absl::Status WithRefusedId(absl::Status status, const RefusedId& refused_id);

}  // namespace internal
}  // namespace larder::ps

#endif  // LARDER_PS_LOOKUP_H_
