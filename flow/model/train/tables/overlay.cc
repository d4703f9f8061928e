#include "flow/model/train/tables/overlay.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>

#include "absl/strings/str_cat.h"
#include "base/numbers/floats.h"
#include "base/status.h"
#include "ps/store/overlay_store.h"

namespace larder::train {
namespace {

class FiniteStore final : public ps::RowStore {
 public:
  explicit FiniteStore(std::shared_ptr<RowStore> store)
      : RowStore(store->schema()), store_(std::move(store)) {}

  absl::Status Read(absl::Span<ps::RowRef> rows) override { return store_->Read(rows); }
  bool reads_wait() const override { return store_->reads_wait(); }
  absl::Status Scan(Visit visit) override { return store_->Scan(visit); }
  bool writable() const override { return true; }

  absl::Status Write(absl::Span<const ps::RowRef> rows) override {
    for (const ps::RowRef& row : rows) {
      if (AllFinite(row.data, schema().record_size())) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("row ", row.id, " or its optimizer state is not finite"));
    }
    return store_->Write(rows);
  }

 private:
  const std::shared_ptr<RowStore> store_;
};

}  // namespace

class Overlay::Base final : public ps::RowStore {
 public:
  explicit Base(std::shared_ptr<RowStore> store)
      : RowStore(store->schema()), store_(std::move(store)) {}

  void Limit(std::optional<std::vector<int64_t>> ids) {
    const std::scoped_lock lock(mutex_);
    shown_ids_ = std::move(ids);
  }

  absl::Status Read(absl::Span<ps::RowRef> rows) override {
    const std::shared_lock lock(mutex_);
    if (!shown_ids_.has_value()) return store_->Read(rows);
    for (ps::RowRef& row : rows) {
      row.found = false;
      if (Shows(row.id)) LARDER_RETURN_IF_ERROR(store_->Read({&row, 1}));
    }
    return absl::OkStatus();
  }

  absl::Status Scan(Visit visit) override {
    const std::shared_lock lock(mutex_);
    if (!shown_ids_.has_value()) return store_->Scan(visit);
    return store_->Scan([&](absl::Span<const ps::RowRef> block) {
      for (const ps::RowRef& row : block) {
        if (Shows(row.id)) LARDER_RETURN_IF_ERROR(visit({&row, 1}));
      }
      return absl::OkStatus();
    });
  }

  bool reads_wait() const override { return store_->reads_wait(); }
  absl::Status CheckUnchanged() const override { return store_->CheckUnchanged(); }
  const void* origin() const override { return store_->origin(); }

 private:
  bool Shows(int64_t id) const {
    return shown_ids_.has_value() && std::ranges::count(*shown_ids_, id) > 0;
  }

  const std::shared_ptr<RowStore> store_;
  std::shared_mutex mutex_;  // Guards `shown_ids_`.
  std::optional<std::vector<int64_t>> shown_ids_;
};

absl::StatusOr<std::shared_ptr<Overlay>> Overlay::Open(const std::string& folder,
                                                       const ps::RocksDbTablesOptions& options) {
  ps::RocksDbTablesOptions bare = options;
  for (ps::RocksDbTable& table : bare.tables) table.base = nullptr;
  LARDER_ASSIGN_OR_RETURN(auto opened, ps::OpenRocksDbTables(folder, bare));
  std::shared_ptr<Overlay> overlay(new Overlay(std::move(opened)));
  for (size_t i = 0; i < options.tables.size() && options.tables[i].base != nullptr; ++i) {
    overlay->bases_.push_back(std::make_shared<Base>(options.tables[i].base));
    LARDER_ASSIGN_OR_RETURN(overlay->tables_.emplace_back(),
                            ps::OpenOverlayStore(std::make_shared<FiniteStore>(overlay->changes(i)),
                                                 overlay->bases_.back()));
  }
  return overlay;
}

ps::RowStore& Overlay::base(size_t table) const { return *bases_[table]; }

void Overlay::LimitBase(size_t table, std::optional<std::vector<int64_t>> ids) {
  bases_[table]->Limit(std::move(ids));
}

}  // namespace larder::train
