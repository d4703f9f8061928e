#include "flow/model/train/tables/padding_row.h"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace larder::train {
namespace {

constexpr int64_t kSmallestBlock = 16;
constexpr size_t kMaxCandidates = 16;

bool IsZero(const ps::RowRef& row, int64_t width) {
  for (int64_t i = 0; i < width; ++i) {
    float number = 0;
    std::memcpy(&number, row.data + i * sizeof(number), sizeof(number));
    if (number != 0) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> FindPaddingCandidates(ps::RowStore& table,
                                                           std::optional<int64_t> substitute_id) {
  const ps::TableSchema& schema = table.schema();
  std::vector<int64_t> candidates;
  int64_t run = 0;  // How many rows of zeros there are just before the next row.
  const auto end_run = [&](int64_t end) {
    const bool is_block = run >= std::min(kSmallestBlock, schema.rows);
    for (int64_t id = end - run; !is_block && id < end; ++id) {
      if (id != substitute_id && candidates.size() <= kMaxCandidates) candidates.push_back(id);
    }
    run = 0;
  };
  // The rows of zeros that are near either end of the table.
  std::vector<int64_t> near_first;
  std::vector<int64_t> near_last;
  LARDER_RETURN_IF_ERROR(table.Scan([&](absl::Span<const ps::RowRef> block) {
    for (const ps::RowRef& row : block) {
      if (!IsZero(row, schema.width)) {
        end_run(row.id);
        continue;
      }
      ++run;
      if (row.id == substitute_id) continue;
      if (row.id < kSmallestBlock) near_first.push_back(row.id);
      if (row.id >= schema.rows - kSmallestBlock) near_last.push_back(row.id);
    }
    return absl::OkStatus();
  }));
  end_run(schema.rows);
  if (candidates.size() <= kMaxCandidates) return candidates;
  candidates.clear();
  if (near_first.size() == 1 && near_first[0] == 0) candidates.push_back(0);
  if (near_last.size() == 1 && near_last[0] == schema.rows - 1) candidates.push_back(near_last[0]);
  return candidates;
}

}  // namespace larder::train
