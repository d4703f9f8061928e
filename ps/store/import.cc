#include "ps/store/import.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "ps/store/generations/catalog.h"
#include "ps/store/generations/copy_tables.h"
#include "ps/store/generations/edit.h"
#include "ps/store/generations/lineage.h"

namespace larder::ps {
namespace {

// The newest rival, or else the newest generation of the same owner that shares a table. Null if
// there is neither.
const Generation* PredecessorOf(const GenerationSpec& spec, const Lineage& lineage) {
  if (const Generation* const rival = lineage.NewestRivalOf(spec)) return rival;
  const auto is_imported = [&](const TableSchema& table) {
    return spec.PositionOf(table.name).has_value();
  };
  const Generation* newest = nullptr;
  for (const Generation* each : lineage.published()) {
    if (HaveSameOwner(each->spec, spec) && std::ranges::any_of(each->spec.tables, is_imported))
      newest = each;
  }
  return newest;
}

absl::Status CheckMissesNoTable(const GenerationSpec& spec, const NamespaceListing& listing) {
  const Generation* const before = PredecessorOf(spec, Lineage(listing));
  if (before == nullptr) return absl::OkStatus();
  std::vector<std::string> missing;
  for (const TableSchema& table : before->spec.tables) {
    if (!spec.PositionOf(table.name)) missing.push_back(absl::StrCat("'", table.name, "'"));
  }
  if (missing.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the import lacks ", absl::StrJoin(missing, ", "), " of ", before->name(),
                   ", and a model needs all its tables in one generation; import them together, "
                   "or pass --allow_missing_tables"));
}

}  // namespace

absl::StatusOr<Generation> Import(const Store& store, GenerationSpec spec,
                                  absl::Span<const std::shared_ptr<RowStore>> sources,
                                  const ImportProgress& progress, MissingTables missing_tables) {
  spec.tables.clear();
  for (const auto& source : sources) spec.tables.push_back(source->schema());
  LARDER_RETURN_IF_ERROR(Annotate(spec.Validate(), store.uri()));
  LARDER_ASSIGN_OR_RETURN(const auto edit, Edit::Lock(Catalog::Of(store), spec.store_namespace));
  if (missing_tables == MissingTables::kRefuse)
    LARDER_RETURN_IF_ERROR(Annotate(CheckMissesNoTable(spec, edit->listing()), store.uri()));
  return CopyTables(*edit, {.spec = std::move(spec)}, sources, progress);
}

}  // namespace larder::ps
