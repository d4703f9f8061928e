#include "ps/testing/changes.h"

#include <utility>

#include "base/status.h"

namespace larder::ps {
namespace {

absl::Status Show(Records records, RowStore::Visit visit) {
  std::vector<RowRef> block;
  for (auto& [id, record] : records)
    block.push_back({id, reinterpret_cast<std::byte*>(record.data()), true});
  return visit(block);
}

class ScanOnlyStore final : public RowStore {
 public:
  ScanOnlyStore(TableSchema schema, std::vector<Records> blocks)
      : RowStore(std::move(schema)), blocks_(std::move(blocks)) {}

  absl::Status Read(absl::Span<RowRef> /*rows*/) override {
    return absl::UnimplementedError("a source is only scanned");
  }

  absl::Status Scan(Visit visit) override {
    for (const Records& block : blocks_) LARDER_RETURN_IF_ERROR(Show(block, visit));
    return absl::OkStatus();
  }

 private:
  const std::vector<Records> blocks_;
};

}  // namespace

std::shared_ptr<RowStore> SourceOf(TableSchema schema, std::vector<Records> blocks) {
  return std::make_shared<ScanOnlyStore>(std::move(schema), std::move(blocks));
}

TableChanges ChangesOf(std::string table, Records upserts, std::vector<int64_t> deletes) {
  TableChanges changes{.table = std::move(table),
                       .expected_ids = std::ssize(upserts) + std::ssize(deletes)};
  changes.upserts = [rows = std::move(upserts)](RowStore::Visit visit) {
    return Show(rows, visit);
  };
  changes.deletes = [ids = std::move(deletes)](TableChanges::VisitIds visit) { return visit(ids); };
  return changes;
}

}  // namespace larder::ps
