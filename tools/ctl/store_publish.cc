#include "tools/ctl/store_publish.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/io/formats/text.h"
#include "flow/io/row_files/key_file.h"
#include "flow/io/row_files/row_files.h"
#include "flow/model/import_tables.h"
#include "ps/store/import.h"
#include "ps/store/update.h"
#include "tools/cli/command.h"
#include "tools/ctl/generation_text.h"
#include "tools/ctl/interruptible_work.h"
#include "tools/ctl/named_store.h"
#include "tools/ctl/reader_warnings.h"
#include "tools/ctl/store_export.h"
#include "tools/ctl/table_flags.h"
#include "tools/flags/flags.h"
#include "tools/flags/store_flags.h"

ABSL_FLAG(std::string, model, "",
          "For store import and update: an ONNX file whose weights the rows belong to, so that no "
          "other model takes them unasked.");
ABSL_FLAG(bool, allow_missing_tables, false,
          "For store import: publish even if the generation before has some of these tables and "
          "others too. Models that need those others keep their old rows.");

namespace larder {
namespace {

absl::Status BlameTable(const absl::Status& status, std::string_view table) {
  return absl::IsCancelled(status) ? status : Annotate(status, "table " + Quoted(table));
}

absl::Status CheckKeys(const std::string& table, absl::Span<const KeyFile> keys,
                       InterruptibleWork& work) {
  const std::string stage = "Checking the keys of " + Quoted(table);
  const auto report = [&](double fraction) { return work.Report(stage, fraction); };
  return BlameTable(CheckDistinct(keys, {.progress = report}), table);
}

absl::StatusOr<std::optional<WeightsIdentity>> OwnerFromFlags(InterruptibleWork& work) {
  const std::string path = absl::GetFlag(FLAGS_model);
  if (path.empty()) return std::nullopt;
  return IdentifyModel(path, [&](double done) { return work.Report("Reading the weights", done); });
}

std::string Origin(const ps::Generation& generation) {
  if (generation.kind() == ps::Generation::Kind::kImport) return "";
  const std::string parent = absl::StrCat(generation.spec.store_namespace, "/", generation.parent);
  if (generation.kind() == ps::Generation::Kind::kCompaction) return ": " + parent + " compacted";
  int64_t deletes = 0;
  for (const ps::TableLayer& table : generation.table_layers) deletes += table.deletes;
  return absl::StrCat(": ", parent, " with ",
                      Counted(generation.changed_rows() - deletes, "upsert"), " and ",
                      Counted(deletes, "delete"));
}

// Prints what was published, and warns if readers might not use the new generation.
absl::Status Announce(const ps::Store& store, const ps::Generation& generation,
                      InterruptibleWork& work) {
  work.Finish();
  LARDER_RETURN_IF_ERROR(
      Print(absl::StrCat("Published ", Summary(generation), Origin(generation), "\n")));
  const auto others = PublishedGenerations(store);
  if (!others.ok()) return absl::OkStatus();  // The work is done all the same.
  if (generation.parent == 0) WarnIfPassedOver(generation, *others);
  WarnOfPin(generation, *others);
  return absl::OkStatus();
}

absl::Status ImportModel(const std::string& path) {
  if (!absl::GetFlag(FLAGS_model).empty())
    return absl::InvalidArgumentError("a model's own tables belong to it, and take no --model");
  LARDER_RETURN_IF_ERROR(File::Open(path).status());  // Before a store is made for it.
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore(/*create=*/true));
  InterruptibleWork work;
  const auto report = [&](std::string_view stage, double done) { return work.Report(stage, done); };
  LARDER_ASSIGN_OR_RETURN(
      const ps::Generation generation,
      ImportTables(path, *store,
                   {NamespaceFromFlags(), report, LoadOptionsFromFlags().config_path}));
  return Announce(*store, generation, work);
}

// Reports an unreachable store before the files are checked. Creates no store, since the files may
// yet be refused.
absl::Status CheckStoreOrAbsence() {
  const absl::Status status = NamedStore().status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// If the files are an export, `exported` is their folder, and otherwise it is empty.
absl::Status ImportFiles(absl::Span<const RowFilesSpec> specs, const std::string& exported) {
  std::vector<RowFiles> tables;
  for (const RowFilesSpec& spec : specs) {
    absl::StatusOr<RowFiles> files = RowFiles::Open(spec);
    LARDER_RETURN_IF_ERROR(BlameTable(files.status(), spec.table));
    LARDER_RETURN_IF_ERROR(BlameTable(files->CheckWidthIsCertain(), spec.table));
    tables.push_back(*std::move(files));
  }
  LARDER_RETURN_IF_ERROR(CheckStoreOrAbsence());
  InterruptibleWork work;
  LARDER_ASSIGN_OR_RETURN(const std::optional<WeightsIdentity> owner, OwnerFromFlags(work));
  ps::GenerationSpec spec = {.store_namespace = NamespaceFromFlags()};
  if (owner) {
    spec.fingerprint = owner->fingerprint;
    spec.notes = owner->notes;
  }
  std::vector<std::shared_ptr<ps::RowStore>> sources;
  int64_t total = 0;
  for (const RowFiles& table : tables) {
    LARDER_RETURN_IF_ERROR(CheckKeys(table.schema().name, table.keys(), work));
    LARDER_ASSIGN_OR_RETURN(sources.emplace_back(),
                            exported.empty() ? table.AsSource() : ExportedSource(exported, table));
    total += table.schema().rows;
  }
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore(/*create=*/true));
  const auto report = [&](int64_t rows) { return work.ReportWritten(rows, total); };
  const ps::MissingTables missing = absl::GetFlag(FLAGS_allow_missing_tables)
                                        ? ps::MissingTables::kAllow
                                        : ps::MissingTables::kRefuse;
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation,
                          ps::Import(*store, std::move(spec), sources, report, missing));
  LARDER_RETURN_IF_ERROR(Announce(*store, generation, work));
  // Raw files do not state their width, so printing it lets the user notice a misread file.
  for (const ps::TableSchema& table : generation.spec.tables) {
    LARDER_RETURN_IF_ERROR(
        Print(absl::StrCat("  ", Quoted(table.name), ": ", Counted(table.rows, "row"), " of width ",
                           table.width, "\n")));
  }
  return absl::OkStatus();
}

// The upserts and deletes that one --table group asks of an update.
struct FileChanges {
  static absl::StatusOr<FileChanges> Open(const TableGroup& group) {
    FileChanges changes = {.table = group.files.table};
    if (group.files.rows.empty() && (group.deletes.empty() || !group.files.keys.empty()))
      return absl::InvalidArgumentError("needs --rows and --keys, or --delete, or all three");
    if (!group.files.rows.empty()) {
      LARDER_ASSIGN_OR_RETURN(changes.upserts, RowFiles::Open(group.files));
      if (changes.upserts->keys().empty())
        return absl::InvalidArgumentError("needs --keys to say which rows these are");
    }
    LARDER_ASSIGN_OR_RETURN(changes.deletes, OpenKeyFiles(group.deletes));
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

absl::StatusOr<std::vector<FileChanges>> ChangesFromFlags() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<TableGroup> groups, TableGroupsFromFlags());
  if (groups.empty()) return absl::InvalidArgumentError("name what to update with --table");
  std::vector<FileChanges> tables;
  for (const TableGroup& group : groups) {
    absl::StatusOr<FileChanges> changes = FileChanges::Open(group);
    LARDER_RETURN_IF_ERROR(BlameTable(changes.status(), group.files.table));
    tables.push_back(*std::move(changes));
  }
  return tables;
}

}  // namespace

absl::Status ImportToStore(const std::string& source) {
  if (GenerationFromFlags() != 0) {
    return absl::InvalidArgumentError(
        "an import makes a new generation, and takes no --generation");
  }
  if (source.empty() != HasTableFlags()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "store import needs just one of MODEL.onnx, an exported DIR, or --table with --rows",
        source.empty()
            ? ""
            : "; if " + Quoted(source) +
                  " is a shard, join the files with commas, or put wildcards in quotes"));
  }
  std::vector<RowFilesSpec> specs;
  if (IsFolder(source)) {
    LARDER_ASSIGN_OR_RETURN(specs, ExportedTables(source));
    for (RowFilesSpec& spec : specs) spec.allow_non_finite = AllowNonFiniteFromFlags();
  } else if (!source.empty()) {
    return ImportModel(source);
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<TableGroup> groups, TableGroupsFromFlags());
  for (const TableGroup& group : groups) {
    if (!group.deletes.empty()) return absl::InvalidArgumentError("--delete is for store update");
    if (group.files.rows.empty())
      return BlameTable(absl::InvalidArgumentError("needs --rows"), group.files.table);
    specs.push_back(group.files);
  }
  return ImportFiles(specs, source);
}

absl::Status UpdateStore() {
  LARDER_ASSIGN_OR_RETURN(const std::vector<FileChanges> tables, ChangesFromFlags());
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  InterruptibleWork work;
  LARDER_ASSIGN_OR_RETURN(const std::optional<WeightsIdentity> owner, OwnerFromFlags(work));
  ps::Generation parent;
  ps::UpdateSpec spec = {.store_namespace = NamespaceFromFlags(), .parent = GenerationFromFlags()};
  spec.check_parent = [&](const ps::Generation& chosen) {
    parent = chosen;
    return absl::OkStatus();
  };
  if (owner) {
    spec.fingerprint = owner->fingerprint;
    spec.notes = owner->notes;
  }
  int64_t total = 0;
  for (const FileChanges& table : tables) {
    LARDER_RETURN_IF_ERROR(CheckKeys(table.table, table.AllKeys(), work));
    total += spec.tables.emplace_back(table.Over(parent)).expected_ids;
  }
  const auto report = [&](int64_t rows) { return work.ReportWritten(rows, total); };
  LARDER_ASSIGN_OR_RETURN(const ps::Generation generation, ps::Update(*store, spec, report));
  return Announce(*store, generation, work);
}

absl::Status CompactStore() {
  LARDER_ASSIGN_OR_RETURN(const auto store, NamedStore());
  LARDER_ASSIGN_OR_RETURN(const ps::Generation before, NamedOrCurrent(*store));
  LARDER_ASSIGN_OR_RETURN(const std::vector<ps::Generation> known, PublishedGenerations(*store));
  InterruptibleWork work;
  const auto report = [&](int64_t rows) { return work.ReportWritten(rows, RowsOf(before)); };
  // Without --generation the store chooses again under its lock, in case an update has just come.
  LARDER_ASSIGN_OR_RETURN(const ps::Generation after,
                          ps::Compact(*store, NamespaceFromFlags(), GenerationFromFlags(), report));
  if (std::ranges::count(known, after.id(), &ps::Generation::id) == 0)
    return Announce(*store, after, work);
  return Print(absl::StrCat("Generation ", before.name(), " is compact already",
                            after.id() == before.id() ? "" : ", as " + after.name(), "\n"));
}

}  // namespace larder
