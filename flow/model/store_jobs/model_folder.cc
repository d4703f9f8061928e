#include "flow/model/store_jobs/model_folder.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "flow/model/config/store_uri.h"
#include "flow/model/import_tables.h"
#include "ps/store/import.h"
#include "ps/store/rocksdb/backend.h"

namespace larder {
namespace {

constexpr char kModelName[] = "model.onnx";
constexpr char kStoreUri[] = "rocksdb:rows";

// Old files of such names are removed, so the name must not be one that a person would choose.
bool IsDataName(std::string_view name) {
  constexpr size_t kDigits = 32;
  return absl::ConsumePrefix(&name, "model-") && absl::ConsumeSuffix(&name, ".data") &&
         name.size() == kDigits && std::ranges::all_of(name, absl::ascii_isxdigit);
}

// A table under its name in the store, with the row of its `zero_id`.
class ServedRows final : public ps::RowStore {
 public:
  explicit ServedRows(const FolderTable& table) : RowStore(SchemaOf(table)), table_(table) {}

  absl::Status Read(absl::Span<ps::RowRef> /*rows*/) override {
    return absl::UnimplementedError("these rows can only be scanned");
  }

  absl::Status Scan(Visit visit) override {
    bool lacks_zero_id = schema().keyed && table_.zero_id.has_value();
    LARDER_RETURN_IF_ERROR(table_.rows->Scan([&](absl::Span<const ps::RowRef> block) {
      if (lacks_zero_id && std::ranges::count(block, *table_.zero_id, &ps::RowRef::id) > 0)
        lacks_zero_id = false;
      return visit(block);
    }));
    if (!lacks_zero_id) return absl::OkStatus();
    std::vector<std::byte> zeros(schema().record_size());
    return visit({ps::RowRef{*table_.zero_id, zeros.data(), /*found=*/true}});
  }

 private:
  static ps::TableSchema SchemaOf(const FolderTable& table) {
    ps::TableSchema schema = table.rows->schema();
    schema.name = table.config.alias;
    return schema;
  }

  const FolderTable table_;
};

absl::StatusOr<ps::Generation> ImportFor(const std::string& model, const ps::Store& store,
                                         absl::Span<const FolderTable> tables,
                                         const StoreProgress& progress) {
  LARDER_ASSIGN_OR_RETURN(WeightsIdentity owner,
                          IdentifyModel(model, StageReporter(progress, "Reading the weights")));
  owner.notes[kModelPathNote] = kModelName;
  owner.notes[ps::kOwnRowsOnlyNote] = "true";
  std::vector<std::shared_ptr<ps::RowStore>> sources;
  int64_t total = 0;
  for (const FolderTable& table : tables)
    total += sources.emplace_back(std::make_shared<ServedRows>(table))->schema().rows;
  return ps::Import(store, {.fingerprint = owner.fingerprint, .notes = std::move(owner.notes)},
                    sources, RowReporter(progress, total), ps::MissingTables::kAllow);
}

absl::Status WriteConfig(ModelConfig config, const std::string& store, const std::string& folder) {
  config.place.store = store;
  return WriteFileAtomically(absl::StrCat(folder, "/", kConfigFileName), FormatModelConfig(config));
}

absl::Status MoveDurably(const std::string& name, const std::string& from, const std::string& to) {
  const std::string source = absl::StrCat(from, "/", name);
  const std::string target = absl::StrCat(to, "/", name);
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(source));
  if (fsync(file.fd()) != 0) return FileErrorFromErrno(source, "sync");
  LARDER_RETURN_IF_ERROR(CopyPermissions(target, source));
  if (std::rename(source.c_str(), target.c_str()) != 0) return FileErrorFromErrno(target, "create");
  return SyncFolder(to);
}

absl::Status ReplaceFiles(const std::string& staged, const ModelConfig& config,
                          const std::string& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> old_names, ListFolder(folder));
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(staged));
  for (const std::string& name : names) {
    if (IsDataName(name)) LARDER_RETURN_IF_ERROR(MoveDurably(name, staged, folder));
  }
  LARDER_RETURN_IF_ERROR(WriteConfig(config, kStoreUri, folder));
  LARDER_RETURN_IF_ERROR(MoveDurably(kModelName, staged, folder));
  // Loaded models keep their files open. The next writer removes whatever remains.
  for (const std::string& name : old_names) {
    if (IsDataName(name) && std::ranges::count(names, name) == 0)
      RemovePath(absl::StrCat(folder, "/", name)).IgnoreError();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelFolderDraft>> ModelFolderDraft::Begin(
    std::string staged, absl::Span<const FolderTable> tables, std::string folder,
    const StoreProgress& progress) {
  ModelConfig config = {.own_rows_only = true};
  for (const FolderTable& table : tables) config.tables.push_back(table.config);
  LARDER_RETURN_IF_ERROR(config.Validate());
  LARDER_RETURN_IF_ERROR(MakeFolder(folder));
  LARDER_ASSIGN_OR_RETURN(folder, RealPath(folder));
  LARDER_ASSIGN_OR_RETURN(FileDescriptor lock, LockFolder(folder));
  LARDER_ASSIGN_OR_RETURN(const ps::Store store,
                          ps::Store::Open(ResolveStoreUri(kStoreUri, folder),
                                          {ps::RocksDbBackend()}, {.create = true}));
  LARDER_RETURN_IF_ERROR(WriteConfig(config, store.uri(), staged));
  const std::string model = absl::StrCat(staged, "/", kModelName);
  std::unique_ptr<ModelFolderDraft> draft(
      new ModelFolderDraft(std::move(staged), std::move(folder), std::move(lock), store));
  draft->config_ = std::move(config);
  LARDER_ASSIGN_OR_RETURN(draft->generation_, ImportFor(model, store, tables, progress));
  return draft;
}

void ModelFolderDraft::SetUnknownKeys(TableConfig::UnknownIds rule) {
  for (TableConfig& table : config_.tables) {
    if (table.ids == TableConfig::Ids::kKeyed) table.unknown_ids = rule;
  }
}

absl::StatusOr<ps::Generation> ModelFolderDraft::Commit() {
  if (!generation_) return absl::FailedPreconditionError(folder_ + ": the draft has ended");
  // The generation stays after a failure too, since the model may already be in place.
  ps::Generation generation = *std::exchange(generation_, std::nullopt);
  LARDER_RETURN_IF_ERROR(ReplaceFiles(staged_, config_, folder_));
  return generation;
}

void ModelFolderDraft::Close() {
  if (generation_)
    store_.Drop(generation_->spec.store_namespace, generation_->number).IgnoreError();
  generation_.reset();
  lock_ = FileDescriptor();
}

}  // namespace larder
