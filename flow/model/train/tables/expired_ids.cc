#include "flow/model/train/tables/expired_ids.h"

#include <cstdint>
#include <vector>

#include "base/status.h"
#include "flow/model/train/tables/base_tables.h"

namespace larder::train {
namespace {

// Keeps the ids that the table has, if `wanted` is true, or else those that it lacks.
absl::Status KeepIfFound(ps::RowStore& table, bool wanted, std::vector<int64_t>& ids) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<bool> found, FindIds(table, ids));
  size_t kept = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (found[i] == wanted) ids[kept++] = ids[i];
  }
  ids.resize(kept);
  return absl::OkStatus();
}

}  // namespace

absl::Status ScanExpiredBaseIds(ps::RowStore& base, ps::RowStore& remaining,
                                ps::TableChanges::VisitIds visit) {
  std::vector<int64_t> ids;
  return base.Scan([&](absl::Span<const ps::RowRef> block) {
    ids.clear();
    for (const ps::RowRef& row : block) ids.push_back(row.id);
    LARDER_RETURN_IF_ERROR(KeepIfFound(remaining, /*wanted=*/false, ids));
    return visit(ids);
  });
}

absl::Status ScanExpiredAddedIds(const ps::Store& store, const ps::Generation& earlier,
                                 size_t table, ps::RowStore& base, ps::RowStore& remaining,
                                 ps::TableChanges::VisitIds visit) {
  LARDER_ASSIGN_OR_RETURN(const auto published, store.OpenTables(earlier));
  return ps::ScanUpdatedIds(store, earlier, table, [&](absl::Span<const int64_t> block) {
    std::vector<int64_t> ids(block.begin(), block.end());
    LARDER_RETURN_IF_ERROR(KeepIfFound(remaining, /*wanted=*/false, ids));
    LARDER_RETURN_IF_ERROR(KeepIfFound(base, /*wanted=*/false, ids));
    LARDER_RETURN_IF_ERROR(KeepIfFound(*published[table], /*wanted=*/true, ids));
    return visit(ids);
  });
}

}  // namespace larder::train
