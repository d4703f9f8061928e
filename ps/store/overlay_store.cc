#include "ps/store/overlay_store.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace larder::ps {
namespace {

class OverlayStore final : public RowStore {
 public:
  OverlayStore(std::shared_ptr<RowStore> changes, std::shared_ptr<RowStore> base)
      : RowStore(changes->schema()), changes_(std::move(changes)), base_(std::move(base)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    LARDER_RETURN_IF_ERROR(changes_->Read(rows));
    std::vector<RowRef> unchanged;
    for (const RowRef& row : rows) {
      if (!row.found) unchanged.push_back(row);
    }
    if (unchanged.empty()) return absl::OkStatus();
    LARDER_RETURN_IF_ERROR(ReadBase(absl::MakeSpan(unchanged)));
    auto next = unchanged.begin();
    for (RowRef& row : rows) {
      if (!row.found) row.found = (next++)->found;
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    if (!schema().keyed) return ScanDense(visit);
    LARDER_RETURN_IF_ERROR(changes_->Scan(visit));
    return base_->Scan(
        [&](absl::Span<const RowRef> block) { return VisitUnchanged(block, visit); });
  }

  bool reads_wait() const override { return changes_->reads_wait() || base_->reads_wait(); }
  bool writable() const override { return changes_->writable(); }
  absl::Status Write(absl::Span<const RowRef> rows) override { return changes_->Write(rows); }
  absl::Status CheckUnchanged() const override { return base_->CheckUnchanged(); }
  const void* origin() const override { return base_->origin(); }

 private:
  // Rows without their state are read end to end, so that the base can fetch neighbours at once.
  absl::Status ReadBase(absl::Span<RowRef> rows) const {
    const size_t size = base_->schema().record_size();
    if (size == schema().record_size()) return base_->Read(rows);
    std::vector<std::byte> records(rows.size() * size);
    std::vector<RowRef> packed(rows.size());
    for (size_t i = 0; i < rows.size(); ++i) packed[i] = {rows[i].id, records.data() + i * size};
    LARDER_RETURN_IF_ERROR(base_->Read(absl::MakeSpan(packed)));
    for (size_t i = 0; i < rows.size(); ++i) {
      rows[i].found = packed[i].found;
      std::fill(std::copy_n(packed[i].data, size, rows[i].data),
                rows[i].data + schema().record_size(), std::byte{0});
    }
    return absl::OkStatus();
  }

  // Reads both stores in order, and lays the changes over one block of the base after another.
  absl::Status ScanDense(Visit visit) {
    const size_t size = schema().record_size();
    const int64_t step = std::min(static_cast<int64_t>(rows_per_block()), schema().rows);
    std::vector<std::byte> records(step * size);
    std::vector<RowRef> block;
    int64_t end = 0;  // Of the block's ids.
    const auto advance = [&] {
      std::erase_if(block, [](const RowRef& row) { return !row.found; });
      if (!block.empty()) LARDER_RETURN_IF_ERROR(visit(block));
      block.resize(std::min(step, schema().rows - end));
      for (size_t i = 0; i < block.size(); ++i) block[i] = {end++, records.data() + i * size};
      return block.empty() ? absl::OkStatus() : ReadBase(absl::MakeSpan(block));
    };
    LARDER_RETURN_IF_ERROR(changes_->Scan([&](absl::Span<const RowRef> changed) {
      for (const RowRef& change : changed) {
        if (!schema().Admits(change.id)) continue;
        while (change.id >= end) LARDER_RETURN_IF_ERROR(advance());
        RowRef& row = block[change.id - block.front().id];
        std::copy_n(change.data, size, row.data);
        row.found = true;
      }
      return absl::OkStatus();
    }));
    while (end < schema().rows || !block.empty()) LARDER_RETURN_IF_ERROR(advance());
    return absl::OkStatus();
  }

  absl::Status VisitUnchanged(absl::Span<const RowRef> base_rows, Visit visit) {
    const size_t size = schema().record_size();
    std::vector<std::byte> records(base_rows.size() * size);
    std::vector<RowRef> rows;
    for (const RowRef& row : base_rows)
      rows.push_back({row.id, records.data() + rows.size() * size});
    LARDER_RETURN_IF_ERROR(changes_->Read(absl::MakeSpan(rows)));
    for (size_t i = 0; i < rows.size(); ++i) {
      std::copy_n(base_rows[i].data, base_->schema().record_size(), rows[i].data);
    }
    std::erase_if(rows, [](const RowRef& row) { return row.found; });
    return rows.empty() ? absl::OkStatus() : visit(rows);
  }

  const std::shared_ptr<RowStore> changes_;
  const std::shared_ptr<RowStore> base_;
};

}  // namespace

absl::Status internal::CheckOverlay(const TableSchema& changes, const TableSchema& base) {
  if (changes.width == base.width && changes.type == base.type && changes.keyed == base.keyed &&
      (changes.keyed || changes.rows == base.rows) &&
      (base.state_width == 0 || base.state_width == changes.state_width)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("table ", changes.ToString(), " cannot lie over ", base.ToString()));
}

absl::StatusOr<std::shared_ptr<RowStore>> OpenOverlayStore(std::shared_ptr<RowStore> changes,
                                                           std::shared_ptr<RowStore> base) {
  LARDER_RETURN_IF_ERROR(internal::CheckOverlay(changes->schema(), base->schema()));
  return std::make_shared<OverlayStore>(std::move(changes), std::move(base));
}

}  // namespace larder::ps
