#include "ps/store/rocksdb/table_folder.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/flat/link_folder.h"
#include "ps/store/overlay_store.h"
#include "ps/store/rocksdb/format1.h"
#include "ps/store/rocksdb/numbered_name.h"

namespace larder::ps {
namespace {

constexpr std::string_view kCheckpointPrefix = "checkpoint-";

// The files that all tables of a folder share. A restore replaces them.
struct LiveTables {
  absl::Status Use(absl::FunctionRef<absl::Status(FlatTables&)> work) {
    const std::shared_lock lock(mutex);
    if (flat == nullptr) return absl::FailedPreconditionError(why_closed);
    return work(*flat);
  }

  FileDescriptor folder_lock;
  std::shared_mutex mutex;  // Guards the rest.
  std::unique_ptr<FlatTables> flat;
  std::string why_closed;
};

class LiveTable final : public RowStore {
 public:
  LiveTable(const TableSchema& schema, size_t index, std::shared_ptr<LiveTables> live)
      : RowStore(schema), index_(index), live_(std::move(live)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    return live_->Use([&](FlatTables& flat) { return flat.Snapshot(index_)->Read(rows); });
  }

  bool reads_wait() const override {
    const std::shared_lock lock(live_->mutex);
    return live_->flat != nullptr && live_->flat->Snapshot(index_)->reads_wait();
  }

  absl::Status Scan(Visit visit) override {
    return live_->Use([&](FlatTables& flat) { return flat.Snapshot(index_)->Scan(visit); });
  }

  bool writable() const override { return true; }

  absl::Status Write(absl::Span<const RowRef> rows) override {
    return live_->Use([&](FlatTables& flat) { return flat.Write(index_, rows); });
  }

 private:
  const size_t index_;
  const std::shared_ptr<LiveTables> live_;
};

class FolderTables final : public DraftTables {
 public:
  FolderTables(std::string folder, std::vector<TableSchema> schemas,
               std::shared_ptr<LiveTables> live, std::vector<std::shared_ptr<RowStore>> tables,
               const FlatOptions& options)
      : folder_(std::move(folder)),
        schemas_(std::move(schemas)),
        live_(std::move(live)),
        tables_(std::move(tables)),
        options_(options) {}

  absl::Status Open() {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_));
    for (const std::string& name : names)
      checkpoint_ = std::max(checkpoint_, NumberIn(name, kCheckpointPrefix).value_or(0));
    // The newest checkpoint must be durable before older ones go.
    LARDER_RETURN_IF_ERROR(SyncFolder(folder_));
    return OpenLive();
  }

  const std::vector<std::shared_ptr<RowStore>>& tables() const override { return tables_; }

  absl::Status Erase(size_t table, absl::Span<const int64_t> ids) override {
    if (table >= schemas_.size() || !schemas_[table].keyed)
      return absl::InvalidArgumentError("only a keyed table's rows can be erased");
    return live_->Use([&](FlatTables& flat) { return flat.Erase(table, ids); });
  }

  absl::Status Flush(std::string_view state) override {
    return live_->Use([&](FlatTables& flat) { return flat.Flush(state); });
  }

  absl::StatusOr<std::string> ReadState() override {
    absl::StatusOr<std::string> state;
    LARDER_RETURN_IF_ERROR(
        live_->Use([&](FlatTables& flat) { return (state = flat.ReadState()).status(); }));
    return state;
  }

  bool supports_checkpoints() const override { return true; }
  bool has_checkpoint() const override { return checkpoint_ > 0; }

  absl::Status Checkpoint(std::string_view state) override {
    LARDER_RETURN_IF_ERROR(Flush(state));
    const std::string next = CheckpointPath(checkpoint_ + 1);
    absl::Status status = LinkFolder(LivePath(folder_), next);
    if (status.ok()) {
      ++checkpoint_;
    } else if (Exists(next) && !Retire(next).ok() && Exists(next)) {
      ++checkpoint_;  // The checkpoint is complete, and the next process would use it.
      return status;
    }
    RemoveLeftovers().IgnoreError();  // Leftovers only take up space.
    return status;
  }

  absl::Status Restore() override {
    if (closed_) return absl::FailedPreconditionError(live_->why_closed);
    if (!has_checkpoint()) return absl::NotFoundError(folder_ + ": there is no checkpoint");
    const std::scoped_lock lock(live_->mutex);
    live_->flat.reset();
    live_->why_closed = folder_ + ": a restore failed, and must be repeated";
    if (Exists(LivePath(folder_))) LARDER_RETURN_IF_ERROR(Retire(LivePath(folder_)));
    return OpenLive();
  }

  absl::StatusOr<int64_t> CountRows(size_t table) override {
    absl::StatusOr<int64_t> count;
    LARDER_RETURN_IF_ERROR(
        live_->Use([&](FlatTables& flat) { return (count = flat.CountRows(table)).status(); }));
    return count;
  }

  absl::Status Seal() override {
    LARDER_RETURN_IF_ERROR(live_->Use([](FlatTables& flat) { return flat.Seal(); }));
    if (has_checkpoint()) LARDER_RETURN_IF_ERROR(Retire(CheckpointPath(checkpoint_)));
    checkpoint_ = 0;
    return RemoveLeftovers();
  }

  void Close() override {
    const std::scoped_lock lock(live_->mutex);
    live_->flat.reset();
    live_->why_closed = "the draft has ended";
    closed_ = true;
  }

 private:
  std::string CheckpointPath(int64_t number) const {
    return absl::StrCat(folder_, "/", kCheckpointPrefix, number);
  }

  // Atomically renames a folder to a temporary name, which RemoveLeftovers deletes.
  absl::Status Retire(const std::string& path) const {
    const std::string leftover = absl::StrCat(folder_, "/old", kTemporarySuffix);
    LARDER_RETURN_IF_ERROR(RemovePath(leftover));
    return RenameFolder(path, leftover);
  }

  absl::Status RemoveLeftovers() const {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_));
    for (const std::string& name : names) {
      if (name.ends_with(kTemporarySuffix) ||
          NumberIn(name, kCheckpointPrefix).value_or(checkpoint_) != checkpoint_) {
        LARDER_RETURN_IF_ERROR(RemovePath(absl::StrCat(folder_, "/", name)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status OpenLive() {
    LARDER_RETURN_IF_ERROR(RemoveLeftovers());
    const std::string live = LivePath(folder_);
    if (!Exists(live)) LARDER_RETURN_IF_ERROR(MakeLive(live));
    if (!FlatTables::AreIn(live) && HoldsFormat1(live))
      LARDER_RETURN_IF_ERROR(ConvertFormat1(live, schemas_, options_.groups));
    LARDER_ASSIGN_OR_RETURN(live_->flat, FlatTables::Open(live, schemas_, options_));
    return absl::OkStatus();
  }

  absl::Status MakeLive(const std::string& live) const {
    if (has_checkpoint()) return LinkFolder(CheckpointPath(checkpoint_), live);
    const std::string empty = absl::StrCat(live, kTemporarySuffix);
    LARDER_RETURN_IF_ERROR(MakeFolder(empty, {.durable = false}));
    LARDER_ASSIGN_OR_RETURN(const auto flat, FlatTables::Create(empty, schemas_, options_));
    LARDER_RETURN_IF_ERROR(flat->Flush(""));
    return RenameFolder(empty, live);
  }

  const std::string folder_;
  const std::vector<TableSchema> schemas_;
  const std::shared_ptr<LiveTables> live_;
  const std::vector<std::shared_ptr<RowStore>> tables_;
  const FlatOptions options_;
  int64_t checkpoint_ = 0;
  bool closed_ = false;
};

}  // namespace

absl::StatusOr<std::shared_ptr<DraftTables>> OpenFolderToWrite(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const std::vector<std::shared_ptr<RowStore>>& bases, FileDescriptor lock,
    const FlatOptions& options) {
  auto live = std::make_shared<LiveTables>();
  live->folder_lock = std::move(lock);
  std::vector<std::shared_ptr<RowStore>> tables;
  for (size_t i = 0; i < schemas.size(); ++i) {
    tables.push_back(std::make_shared<LiveTable>(schemas[i], i, live));
    if (bases.empty() || bases[i] == nullptr) continue;
    LARDER_ASSIGN_OR_RETURN(tables[i], OpenOverlayStore(tables[i], bases[i]));
  }
  auto opened = std::make_shared<FolderTables>(folder, schemas, live, std::move(tables), options);
  LARDER_RETURN_IF_ERROR(opened->Open());
  return opened;
}

}  // namespace larder::ps
