#include "ps/store/generations/conflict_check.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "ps/store/generations/layer.h"
#include "ps/store/generations/layer_writer.h"
#include "ps/store/generations/layered_rows.h"

namespace larder::ps {

absl::StatusOr<ConflictCheck> ConflictCheck::Open(Catalog& catalog, const ParentChoice& choice) {
  ConflictCheck check(catalog, choice);
  LARDER_ASSIGN_OR_RETURN(check.parent_, catalog.OpenTables(choice.parent));
  LARDER_ASSIGN_OR_RETURN(check.base_, catalog.OpenTables(choice.base));
  check.earlier_ids_.resize(check.parent_.size());
  if (choice.earlier_version)
    LARDER_RETURN_IF_ERROR(check.OpenEarlierVersion(catalog, *choice.earlier_version));
  return check;
}

absl::Status ConflictCheck::OpenEarlierVersion(Catalog& catalog, const Generation& version) {
  LARDER_ASSIGN_OR_RETURN(earlier_rows_, catalog.OpenTables(version));
  LARDER_ASSIGN_OR_RETURN(const Catalog::Tables stored, catalog.OpenStored(version));
  const std::vector<TableLayer>& layers = version.table_layers;
  for (size_t i = 0; i < layers.size(); ++i)
    earlier_ids_[layers[i].table] = stored[IsFolded(version) ? layers.size() + i : i];
  return absl::OkStatus();
}

absl::Status ConflictCheck::Check(size_t table, absl::Span<const RowRef> rows) {
  const size_t step = ChangesPerBlock(parent_[table]->schema());
  for (size_t first = 0; first < rows.size(); first += step)
    LARDER_RETURN_IF_ERROR(CheckBlock(table, rows.subspan(first, step)));
  return absl::OkStatus();
}

absl::Status ConflictCheck::CheckBlock(size_t table, absl::Span<const RowRef> rows) {
  RecordBuffer base_buffer;
  LARDER_ASSIGN_OR_RETURN(const auto in_base, base_buffer.Read(*base_[table], rows));
  std::vector<RowRef> expected(in_base.begin(), in_base.end());

  RecordBuffer earlier_buffer;
  if (earlier_ids_[table] != nullptr) {
    RecordBuffer id_buffer;
    LARDER_ASSIGN_OR_RETURN(const auto written, id_buffer.Read(*earlier_ids_[table], rows));
    LARDER_ASSIGN_OR_RETURN(const auto earlier, earlier_buffer.Read(*earlier_rows_[table], rows));
    for (size_t i = 0; i < rows.size(); ++i) {
      if (written[i].found) expected[i] = earlier[i];
    }
  }

  RecordBuffer parent_buffer;
  LARDER_ASSIGN_OR_RETURN(const auto actual, parent_buffer.Read(*parent_[table], rows));
  const size_t size = parent_[table]->schema().record_size();
  for (size_t i = 0; i < rows.size(); ++i) {
    const RowRef& row = actual[i];
    if (row.found != expected[i].found ||
        (row.found && !std::equal(row.data, row.data + size, expected[i].data))) {
      return Conflict(table, row.id);
    }
  }
  return absl::OkStatus();
}

absl::Status ConflictCheck::Conflict(size_t table, int64_t id) const {
  const std::string base = choice_.base.name();
  const std::string parent = choice_.parent.name();
  return absl::FailedPreconditionError(absl::StrCat(
      catalog_.uri(), ": the changes made from ", base, " would overwrite id ", id, " of table '",
      choice_.parent.spec.tables[table].name, "', which has changed in ", parent,
      "; make them again from ", parent,
      choice_.base_is_dropped ? ""
                              : ", or give up the later generations first by pinning " + base));
}

}  // namespace larder::ps
