#include "ps/store/rocksdb/rocksdb_tables.h"

#include <ctime>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/generations/manifest.h"
#include "ps/store/overlay_store.h"
#include "ps/store/rocksdb/table_folder.h"

namespace larder::ps {
namespace {

// Training writes its tables from several threads.
constexpr size_t kParallelWriters = 8;

absl::Status CheckSame(const Generation& stored, const GenerationSpec& wanted) {
  const GenerationSpec& spec = stored.spec;
  const auto refuse = [](const auto&... why) {
    return absl::FailedPreconditionError(absl::StrCat(why...));
  };
  if (stored.number != 0) return refuse("it is generation ", stored.name(), " of a store");
  if (spec.fingerprint != wanted.fingerprint) return refuse("its rows belong to other weights");
  if (spec.tables.size() != wanted.tables.size())
    return refuse("it has ", spec.tables.size(), " tables, not ", wanted.tables.size());
  for (size_t i = 0; i < spec.tables.size(); ++i) {
    TableSchema table = spec.tables[i];
    if (table.keyed) table.rows = wanted.tables[i].rows;  // Only an estimate.
    if (table != wanted.tables[i])
      return refuse("it has table ", spec.tables[i].ToString(), ", not ",
                    wanted.tables[i].ToString());
  }
  if (spec.notes != wanted.notes) return refuse("it differs in which tables lie over others");
  return absl::OkStatus();
}

absl::Status WriteOrCheckManifest(const std::string& folder, const GenerationSpec& spec) {
  const int format = FormatFor(spec, kFlatFormat);
  const absl::StatusOr<std::string> text = ReadFile(ManifestPath(folder));
  if (absl::IsNotFound(text.status())) {
    const Generation described{
        .spec = spec, .format = format, .created_unix_seconds = std::time(nullptr)};
    return WriteFileAtomically(ManifestPath(folder), EncodeManifest(described));
  }
  LARDER_RETURN_IF_ERROR(text.status());
  absl::StatusOr<Generation> stored = DecodeManifest(*text);
  LARDER_RETURN_IF_ERROR(
      Annotate(stored.ok() ? CheckSame(*stored, spec) : stored.status(), folder));
  // Older releases must refuse the folder before its tables are converted.
  if (std::exchange(stored->format, format) == format) return absl::OkStatus();
  return WriteFileAtomically(ManifestPath(folder), EncodeManifest(*stored));
}

}  // namespace

absl::StatusOr<std::shared_ptr<WritableTables>> OpenRocksDbTables(
    const std::string& folder, const RocksDbTablesOptions& options) {
  if (folder.empty()) return absl::InvalidArgumentError("the tables' folder has no name");
  GenerationSpec spec{.fingerprint = options.fingerprint};
  std::vector<std::shared_ptr<RowStore>> bases;
  for (const RocksDbTable& table : options.tables) {
    spec.tables.push_back(table.schema);
    bases.push_back(table.base);
    if (table.base == nullptr) continue;
    LARDER_RETURN_IF_ERROR(internal::CheckOverlay(table.schema, table.base->schema()));
    spec.notes["store.overlay." + table.schema.name] = "yes";
  }
  LARDER_RETURN_IF_ERROR(spec.Validate());
  LARDER_RETURN_IF_ERROR(MakeFolder(folder));
  // This comes first, so that no lock file is left in someone else's folder.
  if (const absl::Status vacant = CheckVacant(folder); !Exists(ManifestPath(folder)))
    LARDER_RETURN_IF_ERROR(vacant);
  LARDER_ASSIGN_OR_RETURN(FileDescriptor lock, LockFolder(folder));
  LARDER_RETURN_IF_ERROR(WriteOrCheckManifest(folder, spec));
  return OpenFolderToWrite(folder, spec.tables, bases, std::move(lock),
                           {.mode = FlatOptions::Mode::kWrite,
                            .direct_io = options.direct_io,
                            .groups = kParallelWriters});
}

}  // namespace larder::ps
