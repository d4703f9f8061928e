#include "flow/model/store_jobs/export_generation.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/model/store_jobs/generation_text.h"

namespace larder {

absl::StatusOr<ps::Generation> ExportGeneration(const LazyStore& store, int64_t number,
                                                const std::string& folder,
                                                const StoreProgress& progress,
                                                ExportFormat format) {
  LARDER_ASSIGN_OR_RETURN(const ps::Store source, store.Open());
  LARDER_ASSIGN_OR_RETURN(ps::Generation generation, store.NamedOrCurrent(number));
  LARDER_ASSIGN_OR_RETURN(const auto tables, source.OpenTables(generation));
  LARDER_RETURN_IF_ERROR(ExportToFolder(
      tables, folder, RowReporter(progress, RowsOf(generation), "Finishing"), format));
  return generation;
}

absl::StatusOr<std::vector<TableTensors>> ReadGeneration(
    const LazyStore& store, int64_t number, const std::optional<std::vector<std::string>>& names,
    const StoreProgress& progress) {
  LARDER_ASSIGN_OR_RETURN(const ps::Store source, store.Open());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation, store.NamedOrCurrent(number));
  LARDER_ASSIGN_OR_RETURN(auto tables, source.OpenTables(generation));
  if (names) {
    const std::vector<std::shared_ptr<ps::RowStore>> all = std::exchange(tables, {});
    for (const std::string& name : *names) {
      const std::optional<size_t> position = generation.spec.PositionOf(name);
      if (!position) {
        return absl::NotFoundError(absl::StrCat(store.uri(), ": generation ", generation.name(),
                                                " has no table ", Quoted(name)));
      }
      tables.push_back(all[*position]);
    }
  }
  int64_t total = 0;
  for (const auto& table : tables) total += table->schema().rows;
  return ExportToTensors(tables, RowReporter(progress, total, "Finishing"));
}

}  // namespace larder
