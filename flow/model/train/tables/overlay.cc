#include "flow/model/train/tables/overlay.h"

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

absl::StatusOr<std::shared_ptr<Overlay>> Overlay::Open(const std::string& folder,
                                                       const ps::RocksDbTablesOptions& options) {
  ps::RocksDbTablesOptions bare = options;
  for (ps::RocksDbTable& table : bare.tables) table.base = nullptr;
  LARDER_ASSIGN_OR_RETURN(auto opened, ps::OpenRocksDbTables(folder, bare));
  std::shared_ptr<Overlay> overlay(new Overlay(std::move(opened)));
  for (size_t i = 0; i < options.tables.size(); ++i) {
    LARDER_ASSIGN_OR_RETURN(overlay->tables_.emplace_back(),
                            ps::OpenOverlayStore(std::make_shared<FiniteStore>(overlay->changes(i)),
                                                 options.tables[i].base));
  }
  return overlay;
}

}  // namespace larder::train
