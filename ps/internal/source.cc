#include "ps/internal/source.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/internal/hash.h"
#include "ps/internal/row_values.h"

namespace larder::ps {

Source::Source(std::shared_ptr<RowStore> store, UnknownIds unknown_ids)
    : RowStore(store->schema()), store_(std::move(store)), unknown_ids_(unknown_ids) {}

void Source::AddCountsTo(TableStats& stats) const {
  stats.store_reads += reads_;
  stats.writebacks += writes_;
  stats.substitutes += substitutes_;
}

absl::Status Source::Read(absl::Span<RowRef> rows) {
  LARDER_RETURN_IF_ERROR(Blame(store_->Read(rows)));
  for (RowRef& row : rows) {
    if (row.found) continue;
    if (unknown_ids_.action == UnknownIds::Action::kError) {
      return Blame(absl::NotFoundError(absl::StrCat("no row has the id ", row.id)));
    }
    Substitute(row);
    row.found = true;
    ++substitutes_;
  }
  reads_ += std::ssize(rows);
  return absl::OkStatus();
}

absl::Status Source::Write(absl::Span<const RowRef> rows) {
  LARDER_RETURN_IF_ERROR(Blame(store_->Write(rows)));
  writes_ += std::ssize(rows);
  return absl::OkStatus();
}

absl::Status Source::Blame(const absl::Status& status) const {
  return status.ok() ? status : Annotate(status, absl::StrCat("table '", schema().name, "'"));
}

void Source::Substitute(const RowRef& row) const {
  std::fill_n(row.data, schema().record_size(), std::byte{0});
  if (unknown_ids_.action != UnknownIds::Action::kInitialize) return;
  const uint64_t row_seed = HashOf(Mix(unknown_ids_.seed), row.id);
  for (int64_t column = 0; column < schema().width; ++column) {
    // 24 random bits make a float in [-1, 1) exactly.
    const auto bits = static_cast<int32_t>(HashOf(column, static_cast<int64_t>(row_seed)) >> 40);
    const float value = static_cast<float>(bits - (1 << 23)) * 0x1p-23F * unknown_ids_.scale;
    StoreRow(schema().type, {&value, 1}, row.data + column * SizeOf(schema().type));
  }
}

}  // namespace larder::ps
