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
    LARDER_RETURN_IF_ERROR(base_->Read(absl::MakeSpan(unchanged)));
    auto next = unchanged.begin();
    for (RowRef& row : rows) {
      if (row.found) continue;
      row.found = (next++)->found;
      if (row.found) ClearState(row);
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    if (!schema().keyed) return RowStore::Scan(visit);
    LARDER_RETURN_IF_ERROR(changes_->Scan(visit));
    return base_->Scan(
        [&](absl::Span<const RowRef> block) { return VisitUnchanged(block, visit); });
  }

  bool writable() const override { return changes_->writable(); }
  absl::Status Write(absl::Span<const RowRef> rows) override { return changes_->Write(rows); }
  absl::Status CheckUnchanged() const override { return base_->CheckUnchanged(); }
  const void* origin() const override { return base_->origin(); }

 private:
  void ClearState(const RowRef& row) const {
    std::fill(row.data + base_->schema().record_size(), row.data + schema().record_size(),
              std::byte{0});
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

absl::Status CheckOverlay(const TableSchema& changes, const TableSchema& base) {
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
  LARDER_RETURN_IF_ERROR(CheckOverlay(changes->schema(), base->schema()));
  return std::make_shared<OverlayStore>(std::move(changes), std::move(base));
}

}  // namespace larder::ps
