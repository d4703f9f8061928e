#include "ps/store/row_store.h"

#include "absl/strings/str_cat.h"

namespace larder::ps {

absl::Status TableSchema::Validate() const {
  constexpr int64_t kMaxRecordSize = int64_t{1} << 30;
  constexpr int64_t kMaxTableSize = int64_t{1} << 56;
  if (type != DType::kFloat32 && type != DType::kFloat16) {
    return absl::InvalidArgumentError(
        absl::StrCat("table '", name, "': rows must be float32 or float16"));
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

absl::Status RowStore::Write(absl::Span<const RowRef> /*rows*/) {
  return absl::FailedPreconditionError(absl::StrCat("table '", schema_.name, "' is read-only"));
}

}  // namespace larder::ps
