// One table's share of a batch.

#ifndef LARDER_PS_LOOKUP_H_
#define LARDER_PS_LOOKUP_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "device/row_kernels.h"
#include "ps/table.h"

namespace larder::ps {

struct Lookup {
  Table* table = nullptr;
  // In host memory.
  absl::Span<const int64_t> ids;
  // Is not looked up, and becomes kNoRow.
  std::optional<int64_t> padding_id = kNoRow;
  // Promises that every id but the padding lies in [0, rows), which saves a pass over them.
  bool ids_in_range = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_LOOKUP_H_
