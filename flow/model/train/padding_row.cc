#include "flow/model/train/padding_row.h"

#include <cstddef>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "absl/types/span.h"

namespace larder::train {
namespace {

constexpr int64_t kNeighbors = 15;

bool IsZero(const ps::RowRef& row, int64_t width) {
  for (int64_t i = 0; i < width; ++i) {
    float number = 0;
    std::memcpy(&number, row.data + i * sizeof(number), sizeof(number));
    if (number != 0) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::optional<int64_t>> FindPaddingRow(ps::RowStore& table) {
  const ps::TableSchema& schema = table.schema();
  if (schema.rows < 2) return std::nullopt;
  int64_t last_zero = -kNeighbors - 1;
  // A row of zeros with none shortly before it. It is isolated unless one follows shortly.
  std::optional<int64_t> candidate;
  std::optional<int64_t> last_isolated;
  int64_t isolated_count = 0;
  const absl::Status status = table.Scan([&](absl::Span<const ps::RowRef> block) {
    for (const ps::RowRef& row : block) {
      if (IsZero(row, schema.width)) {
        candidate = row.id - last_zero > kNeighbors ? std::optional(row.id) : std::nullopt;
        last_zero = row.id;
      }
      const bool is_decided = row.id - last_zero == kNeighbors || row.id == schema.rows - 1;
      if (!candidate.has_value() || !is_decided) continue;
      last_isolated = std::exchange(candidate, std::nullopt);
      ++isolated_count;
      if (last_isolated == 0) return absl::CancelledError();
    }
    return absl::OkStatus();
  });
  if (last_isolated == 0) return last_isolated;
  if (!status.ok()) return status;
  return isolated_count == 1 || last_isolated == schema.rows - 1 ? last_isolated : std::nullopt;
}

}  // namespace larder::train
