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
  // In host memory. Those of a dense table whose unknown ids are errors must lie in [0, rows).
  absl::Span<const int64_t> ids;
  // Is not looked up, and becomes kNoRow.
  std::optional<int64_t> padding_id = kNoRow;
};

}  // namespace larder::ps

#endif  // LARDER_PS_LOOKUP_H_
