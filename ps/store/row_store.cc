#include "ps/store/row_store.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {

absl::Status TableSchema::Validate() const {
  constexpr int64_t kMaxRecordSize = int64_t{1} << 30;
  constexpr int64_t kMaxTableSize = int64_t{1} << 56;
  if (!type.IsValid()) {
    return absl::InvalidArgumentError(
        absl::StrCat("table '", name, "': rows cannot be ", type.ToString()));
  }
  const auto within = [](int64_t value, int64_t limit) { return value >= 0 && value <= limit; };
  if (!within(width, kMaxRecordSize) || !within(state_width, kMaxRecordSize) ||
      record_size() > kMaxRecordSize ||
      !within(rows, kMaxTableSize / (static_cast<int64_t>(record_size()) + 1))) {
    return absl::InvalidArgumentError(absl::StrCat("table '", name, "': the size ", rows, " x ",
                                                   width, " is negative or too large"));
  }
  return absl::OkStatus();
}

std::string TableSchema::ToString() const {
  return absl::StrCat(
      "'", name, "' (", rows, " x ", width, " ", type.ToString(), keyed ? ", keyed" : "",
      state_width > 0 ? absl::StrCat(", ", state_width, " floats of state") : "", ")");
}

absl::Status RowStore::Scan(Visit visit) {
  if (schema_.keyed) return absl::UnimplementedError("this store cannot list its ids");
  const size_t size = schema_.record_size();
  const int64_t step = std::min(static_cast<int64_t>(rows_per_block()), schema_.rows);
  std::vector<std::byte> records(step * size);
  std::vector<RowRef> block;
  for (int64_t first = 0; first < schema_.rows; first += step) {
    block.resize(std::min(step, schema_.rows - first));
    for (int64_t i = 0; i < std::ssize(block); ++i)
      block[i] = {first + i, records.data() + i * size};
    LARDER_RETURN_IF_ERROR(Read(absl::MakeSpan(block)));
    std::erase_if(block, [](const RowRef& row) { return !row.found; });
    if (!block.empty()) LARDER_RETURN_IF_ERROR(visit(block));
  }
  return absl::OkStatus();
}

absl::Status RowStore::CheckIds(absl::Span<const RowRef> rows) const {
  for (const RowRef& row : rows) {
    if (!schema_.Admits(row.id)) {
      return absl::OutOfRangeError(
          absl::StrCat("id ", row.id, " is outside [0, ", schema_.rows, ")"));
    }
  }
  return absl::OkStatus();
}

size_t RowStore::rows_per_block() const {
  constexpr size_t kBlockBytes = size_t{1} << 20;
  return kBlockBytes / (schema_.record_size() + sizeof(RowRef)) + 1;
}

absl::Status RowStore::Write(absl::Span<const RowRef> /*rows*/) {
  return absl::FailedPreconditionError(absl::StrCat("table '", schema_.name, "' is read-only"));
}

}  // namespace larder::ps
