#include "ps/random_row.h"

#include <algorithm>
#include <array>

#include "base/numbers/hash.h"
#include "ps/row_values.h"

namespace larder::ps {

void FillRandomRow(uint64_t seed, float scale, const TableSchema& schema, const RowRef& row) {
  const auto row_seed = static_cast<int64_t>(HashOf(Mix(seed), row.id));
  std::array<float, 64> values;
  for (int64_t first = 0; first < schema.width; first += std::ssize(values)) {
    const size_t count = std::min<size_t>(values.size(), schema.width - first);
    for (size_t i = 0; i < count; ++i) {
      // 24 random bits make a float in [-1, 1) exactly.
      const auto bits = static_cast<int32_t>(HashOf(first + i, row_seed) >> 40);
      values[i] = static_cast<float>(bits - (1 << 23)) * 0x1p-23F * scale;
    }
    StoreRow(schema.type, {values.data(), count}, row.data + first * SizeOf(schema.type));
  }
}

}  // namespace larder::ps
