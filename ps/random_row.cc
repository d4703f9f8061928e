#include "ps/random_row.h"

#include <vector>

#include "base/numbers/hash.h"
#include "device/row_format.h"

namespace larder::ps {

void FillRandomRow(uint64_t seed, float scale, const TableSchema& schema, const RowRef& row) {
  const auto row_seed = static_cast<int64_t>(HashOf(Mix(seed), row.id));
  thread_local std::vector<float> values;
  values.resize(schema.width);
  for (size_t i = 0; i < values.size(); ++i) {
    // 24 random bits make a float in [-1, 1) exactly.
    const auto bits = static_cast<int32_t>(HashOf(i, row_seed) >> 40);
    values[i] = static_cast<float>(bits - (1 << 23)) * 0x1p-23F * scale;
  }
  EncodeRow(schema.type, values, row.data);
}

}  // namespace larder::ps
