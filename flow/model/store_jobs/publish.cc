#include "flow/model/store_jobs/publish.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/file.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/row_files/key_file.h"
#include "flow/model/import_tables.h"
#include "flow/model/store_jobs/generation_text.h"
#include "flow/model/store_jobs/reader_warnings.h"
#include "ps/store/import.h"
#include "ps/store/update.h"

namespace larder {
namespace {

absl::Status BlameTable(const absl::Status& status, std::string_view table) {
  return absl::IsCancelled(status) ? status : Annotate(status, "table " + Quoted(table));
}

absl::Status CheckKeys(const std::string& table, absl::Span<const KeyFile> keys,
                       const StoreProgress& progress) {
  const std::string stage = "Checking the keys of " + Quoted(table);
  return BlameTable(CheckDistinct(keys, {.progress = StageReporter(progress, stage)}), table);
}

// `spec` is a ps::GenerationSpec or a ps::UpdateSpec.
absl::Status SetOwner(const std::string& model, const StoreProgress& progress, auto& spec) {
  if (model.empty()) return absl::OkStatus();
  LARDER_ASSIGN_OR_RETURN(WeightsIdentity owner,
                          IdentifyModel(model, StageReporter(progress, "Reading the weights")));
  spec.fingerprint = std::move(owner.fingerprint);
  spec.notes = std::move(owner.notes);
  return absl::OkStatus();
}

absl::StatusOr<Published> WithWarnings(const ps::Store& store,
                                       const absl::StatusOr<ps::Generation>& generation) {
  LARDER_RETURN_IF_ERROR(generation.status());
  return Published{*generation, ReaderWarnings(store, *generation)};
}

absl::StatusOr<RowFiles> OpenWholeTable(const RowFilesSpec& spec) {
  if (spec.rows.empty()) return absl::InvalidArgumentError("needs --rows");
  LARDER_ASSIGN_OR_RETURN(RowFiles files, RowFiles::Open(spec));
  LARDER_RETURN_IF_ERROR(files.CheckWidthIsCertain());
  return files;
}

// The upserts and deletes that an update makes in one table.
struct FileChanges {
  static absl::StatusOr<FileChanges> Open(const RowChangesSpec& spec) {
    FileChanges changes = {.table = spec.upserts.table};
    if (spec.upserts.rows.empty() && (spec.deletes.empty() || !spec.upserts.keys.empty()))
      return absl::InvalidArgumentError("needs --rows and --keys, or --delete, or all three");
    if (!spec.upserts.rows.empty()) {
      // The table decides whether integers suit it.
      RowFilesSpec upserts = spec.upserts;
      upserts.keeps_type = true;
      LARDER_ASSIGN_OR_RETURN(changes.upserts, RowFiles::Open(upserts));
      if (changes.upserts->keys().empty())
        return absl::InvalidArgumentError(
            "needs --keys, or in Parquet a column of keys, to say which rows these are");
    }
    LARDER_ASSIGN_OR_RETURN(changes.deletes, OpenKeyFiles(spec.deletes, spec.upserts.key_column));
    for (const KeyFile& file : changes.deletes) LARDER_RETURN_IF_ERROR(file.CheckTypeIsCertain());
    return changes;
  }

  std::vector<KeyFile> AllKeys() const {
    std::vector<KeyFile> keys = upserts ? upserts->keys() : std::vector<KeyFile>();
    keys.insert(keys.end(), deletes.begin(), deletes.end());
    return keys;
  }

  // The result reads `parent` only after the store has chosen the parent. It must outlive neither
  // `parent` nor this object.
  ps::TableChanges Over(const ps::Generation& parent) const {
    ps::TableChanges changes = {.table = table};
    for (const KeyFile& file : AllKeys()) changes.expected_ids += file.size();
    if (upserts) {
      changes.upserts = [this, &parent](ps::RowStore::Visit visit) {
        const std::optional<size_t> position = parent.spec.PositionOf(table);
        return position ? upserts->Scan(parent.spec.tables[*position], visit)
                        : absl::NotFoundError("there is no table " + Quoted(table));
      };
    }
    if (!deletes.empty()) {
      changes.deletes = [this](VisitKeys visit) {
        for (const KeyFile& file : deletes) LARDER_RETURN_IF_ERROR(file.Scan(visit));
        return absl::OkStatus();
      };
    }
    return changes;
  }

  std::string table;
  std::optional<RowFiles> upserts;
  std::vector<KeyFile> deletes;
};

}  // namespace

absl::StatusOr<Published> ImportRows(const LazyStore& store, absl::Span<const RowFilesSpec> tables,
                                     const ImportRowsOptions& options) {
  if (tables.empty()) return absl::InvalidArgumentError("an import needs a table");
  std::vector<RowFiles> opened;
  for (const RowFilesSpec& table : tables) {
    absl::StatusOr<RowFiles> files = OpenWholeTable(table);
    LARDER_RETURN_IF_ERROR(BlameTable(files.status(), table.table));
    opened.push_back(*std::move(files));
  }
  LARDER_RETURN_IF_ERROR(store.CheckReachableOrAbsent());  // Before the keys, which take long.
  ps::GenerationSpec spec = {.store_namespace = store.store_namespace()};
  LARDER_RETURN_IF_ERROR(SetOwner(options.model, options.progress, spec));
  std::vector<std::shared_ptr<ps::RowStore>> sources;
  int64_t total = 0;
  for (const RowFiles& table : opened) {
    LARDER_RETURN_IF_ERROR(CheckKeys(table.schema().name, table.keys(), options.progress));
    sources.push_back(table.AsSource());
    total += table.schema().rows;
  }
  LARDER_ASSIGN_OR_RETURN(const ps::Store target, store.OpenOrCreate());
  const ps::MissingTables missing =
      options.allow_missing_tables ? ps::MissingTables::kAllow : ps::MissingTables::kRefuse;
  return WithWarnings(target, ps::Import(target, std::move(spec), sources,
                                         RowReporter(options.progress, total), missing));
}

absl::StatusOr<Published> ImportModel(const LazyStore& store, const std::string& path,
                                      const std::string& config_path, const StoreProgress& progress,
                                      const std::optional<RowFormat>& format) {
  LARDER_RETURN_IF_ERROR(File::Open(path).status());  // Before a store is made for it.
  LARDER_ASSIGN_OR_RETURN(const ps::Store target, store.OpenOrCreate());
  return WithWarnings(
      target, ImportTables(path, target, {store.store_namespace(), progress, config_path, format}));
}

absl::StatusOr<Published> UpdateRows(const LazyStore& store,
                                     absl::Span<const RowChangesSpec> tables,
                                     const UpdateRowsOptions& options) {
  if (tables.empty()) return absl::InvalidArgumentError("name what to update with --table");
  std::vector<FileChanges> opened;
  for (const RowChangesSpec& table : tables) {
    absl::StatusOr<FileChanges> changes = FileChanges::Open(table);
    LARDER_RETURN_IF_ERROR(BlameTable(changes.status(), table.upserts.table));
    opened.push_back(*std::move(changes));
  }
  LARDER_ASSIGN_OR_RETURN(const ps::Store target, store.Open());
  ps::Generation parent;
  ps::UpdateSpec spec = {.store_namespace = store.store_namespace(), .parent = options.parent};
  spec.check_parent = [&](const ps::Generation& chosen) {
    parent = chosen;
    return absl::OkStatus();
  };
  LARDER_RETURN_IF_ERROR(SetOwner(options.model, options.progress, spec));
  int64_t total = 0;
  for (const FileChanges& table : opened) {
    LARDER_RETURN_IF_ERROR(CheckKeys(table.table, table.AllKeys(), options.progress));
    total += spec.tables.emplace_back(table.Over(parent)).expected_ids;
  }
  return WithWarnings(target, ps::Update(target, spec, RowReporter(options.progress, total)));
}

absl::StatusOr<Published> CompactRows(const LazyStore& store, int64_t number,
                                      const StoreProgress& progress) {
  LARDER_ASSIGN_OR_RETURN(const ps::Store target, store.Open());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation before, store.NamedOrCurrent(number));
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> known,
                          target.List(store.store_namespace()));
  // Without a number the store chooses again under its lock, in case an update has just come.
  LARDER_ASSIGN_OR_RETURN(
      const ps::Generation after,
      ps::Compact(target, store.store_namespace(), number, RowReporter(progress, RowsOf(before))));
  if (std::ranges::count(known, after.id(), &ps::Generation::id) == 0)
    return WithWarnings(target, after);
  return Published{.generation = after, .is_new = false};
}

}  // namespace larder
