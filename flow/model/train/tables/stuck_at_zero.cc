#include "flow/model/train/tables/stuck_at_zero.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::train {

absl::Status CheckNotStuckAtZero(ps::RowStore& trained_rows, int64_t least_rows) {
  const ps::TableSchema& schema = trained_rows.schema();
  std::vector<float> values(schema.width);
  std::vector<bool> has_learned(schema.width);
  int64_t rows = 0;
  int64_t zero_columns = schema.width;
  const auto is_stuck = [&] { return 2 * zero_columns >= schema.width; };
  const absl::Status status = trained_rows.Scan([&](absl::Span<const ps::RowRef> block) {
    for (const ps::RowRef& row : block) {
      DecodeRow(schema.type, row.data, absl::MakeSpan(values));
      for (int64_t i = 0; i < schema.width; ++i) has_learned[i] = has_learned[i] || values[i] != 0;
    }
    rows += std::ssize(block);
    zero_columns = std::ranges::count(has_learned, false);
    return is_stuck() ? absl::OkStatus() : absl::CancelledError();
  });
  if (!is_stuck()) return absl::OkStatus();
  LARDER_RETURN_IF_ERROR(status);
  if (rows < least_rows) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("table '", schema.name, "' does not learn from zeros: ", zero_columns,
                   " of its ", schema.width, " columns are still zero in all ", rows,
                   " trained rows, as when two zero rows ", "are multiplied; ",
                   schema.keyed ? "set 'random_new_rows: true' for the table in the model's config"
                                : "start the table from random rows",
                   ", or freeze it with --trainable if it is not meant to learn, and train again "
                   "with another --output"));
}

}  // namespace larder::train
