#include "ps/store/rocksdb/table_folder.h"

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/overlay_store.h"
#include "ps/store/rocksdb/numbered_name.h"

namespace larder::ps {
namespace {

constexpr std::string_view kCheckpointPrefix = "checkpoint-";
constexpr std::string_view kTemporarySuffix = ".tmp";

std::string LivePath(const std::string& folder) { return folder + "/live"; }

absl::StatusOr<std::string> TextOf(const File& file) {
  std::string text(static_cast<size_t>(file.size()), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, text.size(), text.data()));
  return text;
}

// A published generation's database. It is reopened if the folder is replaced by a copy of itself.
class SealedDatabase {
 public:
  SealedDatabase(std::string folder, std::string manifest_text, bool direct_io)
      : folder_(std::move(folder)),
        manifest_text_(std::move(manifest_text)),
        direct_io_(direct_io) {}

  absl::Status Use(absl::FunctionRef<absl::Status(Database&)> work) {
    LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<Opened> opened, Current());
    const absl::Status status = work(*opened->database);
    return opened->manifest.IsCurrent() ? status : Gone();
  }

 private:
  struct Opened {
    File manifest;
    std::unique_ptr<Database> database;
  };

  static absl::Status Gone() {
    return absl::UnavailableError("it was dropped, or its folder was moved or replaced");
  }

  absl::StatusOr<std::shared_ptr<Opened>> Current() {
    std::unique_lock lock(mutex_);
    std::shared_ptr<Opened> seen = opened_;
    lock.unlock();
    if (seen != nullptr && seen->manifest.IsCurrent()) return seen;
    lock.lock();
    if (opened_ == seen) {
      LARDER_ASSIGN_OR_RETURN(opened_, Open());
    }
    return opened_;
  }

  absl::StatusOr<std::shared_ptr<Opened>> Open() const {
    absl::StatusOr<File> manifest = File::Open(ManifestPath(folder_));
    if (absl::IsNotFound(manifest.status())) return Gone();
    LARDER_RETURN_IF_ERROR(manifest.status());
    LARDER_ASSIGN_OR_RETURN(const std::string text, TextOf(*manifest));
    // A manifest holds a random stamp, so no other generation has the same text.
    if (text != manifest_text_) return Gone();
    auto database = Database::Open(LivePath(folder_), Database::Mode::kRead, direct_io_);
    if (!manifest->IsCurrent()) return Gone();
    LARDER_RETURN_IF_ERROR(database.status());
    return std::make_shared<Opened>(Opened{*std::move(manifest), *std::move(database)});
  }

  const std::string folder_;
  const std::string manifest_text_;
  const bool direct_io_;
  std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<Opened> opened_;
};

// The database that all tables of a folder share. A restore replaces the database.
struct SharedDatabase {
  absl::Status Use(absl::FunctionRef<absl::Status(Database&)> work) {
    if (sealed != nullptr) return sealed->Use(work);
    const std::shared_lock lock(mutex);
    if (database == nullptr) return absl::FailedPreconditionError(why_closed);
    return work(*database);
  }

  FileDescriptor folder_lock;
  std::unique_ptr<SealedDatabase> sealed;  // Set if the tables are only read.
  std::shared_mutex mutex;                 // Guards the rest.
  std::unique_ptr<Database> database;
  std::string why_closed;
};

class DatabaseRows final : public RowStore {
 public:
  DatabaseRows(const TableSchema& schema, size_t index, std::shared_ptr<SharedDatabase> shared)
      : RowStore(schema), table_{index, schema.record_size()}, shared_(std::move(shared)) {}

  absl::Status Read(absl::Span<RowRef> rows) override {
    return shared_->Use([&](Database& database) { return database.Read(table_, rows); });
  }

  absl::Status Scan(Visit visit) override {
    const size_t limit = rows_per_block();
    std::vector<std::byte> records(limit * table_.record_size);
    std::vector<RowRef> block;
    const auto collect = [&](int64_t id, std::string_view record) {
      std::byte* const data = records.data() + block.size() * record.size();
      std::ranges::copy(record, reinterpret_cast<char*>(data));
      block.push_back({id, data, true});
      return block.size() == limit ? visit(std::exchange(block, {})) : absl::OkStatus();
    };
    LARDER_RETURN_IF_ERROR(
        shared_->Use([&](Database& database) { return database.Scan(table_, collect); }));
    return block.empty() ? absl::OkStatus() : visit(block);
  }

  bool writable() const override { return shared_->sealed == nullptr; }

  absl::Status Write(absl::Span<const RowRef> rows) override {
    LARDER_RETURN_IF_ERROR(CheckIds(rows));
    return shared_->Use([&](Database& database) { return database.Write(table_, rows); });
  }

 private:
  const Database::TableRef table_;
  const std::shared_ptr<SharedDatabase> shared_;
};

class FolderTables final : public DraftTables {
 public:
  FolderTables(std::string folder, std::shared_ptr<SharedDatabase> shared,
               std::vector<std::shared_ptr<RowStore>> tables, Database::Mode mode, bool direct_io)
      : folder_(std::move(folder)),
        shared_(std::move(shared)),
        tables_(std::move(tables)),
        mode_(mode),
        direct_io_(direct_io) {}

  absl::Status Open() {
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_));
    for (const std::string& name : names)
      checkpoint_ = std::max(checkpoint_, NumberIn(name, kCheckpointPrefix).value_or(0));
    // The newest checkpoint must be durable before older ones go.
    LARDER_RETURN_IF_ERROR(SyncFolder(folder_));
    return OpenLive();
  }

  const std::vector<std::shared_ptr<RowStore>>& tables() const override { return tables_; }

  absl::Status Flush(std::string_view state) override {
    return shared_->Use([&](Database& database) { return database.Flush(state); });
  }

  absl::StatusOr<std::string> ReadState() override {
    absl::StatusOr<std::string> state;
    LARDER_RETURN_IF_ERROR(
        shared_->Use([&](Database& database) { return (state = database.ReadState()).status(); }));
    return state;
  }

  bool supports_checkpoints() const override { return true; }
  bool has_checkpoint() const override { return checkpoint_ > 0; }

  absl::Status Checkpoint(std::string_view state) override {
    LARDER_RETURN_IF_ERROR(Flush(state));
    const std::string next = CheckpointPath(checkpoint_ + 1);
    absl::Status status = shared_->Use([&](Database& database) { return database.LinkTo(next); });
    if (status.ok()) status = SyncFolder(folder_);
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
    if (closed_) return absl::FailedPreconditionError(shared_->why_closed);
    if (!has_checkpoint()) return absl::NotFoundError(folder_ + ": there is no checkpoint");
    const std::scoped_lock lock(shared_->mutex);
    shared_->database.reset();
    shared_->why_closed = folder_ + ": a restore failed, and must be repeated";
    if (Exists(LivePath(folder_))) LARDER_RETURN_IF_ERROR(Retire(LivePath(folder_)));
    return OpenLive();
  }

  absl::StatusOr<int64_t> CountRows(size_t table) override {
    if (mode_ == Database::Mode::kLoad) LARDER_RETURN_IF_ERROR(AwaitCompactions());
    int64_t count = 0;
    LARDER_RETURN_IF_ERROR(tables_[table]->Scan([&](absl::Span<const RowRef> block) {
      count += std::ssize(block);
      return absl::OkStatus();
    }));
    return count;
  }

  absl::Status Seal() override {
    LARDER_RETURN_IF_ERROR(AwaitCompactions());
    if (has_checkpoint()) LARDER_RETURN_IF_ERROR(Retire(CheckpointPath(checkpoint_)));
    checkpoint_ = 0;
    return RemoveLeftovers();
  }

  void Close() override {
    const std::scoped_lock lock(shared_->mutex);
    shared_->database.reset();
    shared_->why_closed = "the draft has ended";
    closed_ = true;
  }

 private:
  absl::Status AwaitCompactions() {
    return shared_->Use([](Database& database) { return database.AwaitCompactions(); });
  }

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
    LARDER_ASSIGN_OR_RETURN(shared_->database, Database::Open(live, mode_, direct_io_));
    return absl::OkStatus();
  }

  absl::Status MakeLive(const std::string& live) const {
    if (!has_checkpoint()) {
      const std::string empty = absl::StrCat(live, kTemporarySuffix);
      LARDER_RETURN_IF_ERROR(Database::Open(empty, Database::Mode::kCreate).status());
      return RenameFolder(empty, live);
    }
    LARDER_ASSIGN_OR_RETURN(const auto checkpoint,
                            Database::Open(CheckpointPath(checkpoint_), Database::Mode::kRead));
    LARDER_RETURN_IF_ERROR(checkpoint->LinkTo(live));
    return SyncFolder(folder_);
  }

  const std::string folder_;
  const std::shared_ptr<SharedDatabase> shared_;
  const std::vector<std::shared_ptr<RowStore>> tables_;
  const Database::Mode mode_;
  const bool direct_io_;
  int64_t checkpoint_ = 0;
  bool closed_ = false;
};

std::vector<std::shared_ptr<RowStore>> RowsOf(const std::vector<TableSchema>& schemas,
                                              const std::shared_ptr<SharedDatabase>& shared) {
  std::vector<std::shared_ptr<RowStore>> tables;
  for (const TableSchema& schema : schemas)
    tables.push_back(std::make_shared<DatabaseRows>(schema, tables.size(), shared));
  return tables;
}

}  // namespace

absl::StatusOr<std::shared_ptr<DraftTables>> OpenFolderToWrite(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const std::vector<std::shared_ptr<RowStore>>& bases, FileDescriptor lock, Database::Mode mode,
    bool direct_io) {
  auto shared = std::make_shared<SharedDatabase>();
  shared->folder_lock = std::move(lock);
  std::vector<std::shared_ptr<RowStore>> tables = RowsOf(schemas, shared);
  for (size_t i = 0; i < bases.size(); ++i) {
    if (bases[i] == nullptr) continue;
    LARDER_ASSIGN_OR_RETURN(tables[i], OpenOverlayStore(tables[i], bases[i]));
  }
  auto opened = std::make_shared<FolderTables>(folder, shared, std::move(tables), mode, direct_io);
  LARDER_RETURN_IF_ERROR(opened->Open());
  return opened;
}

absl::StatusOr<std::vector<std::shared_ptr<RowStore>>> OpenFolderToRead(
    const std::string& folder, const std::vector<TableSchema>& schemas, const File& manifest,
    bool direct_io) {
  auto shared = std::make_shared<SharedDatabase>();
  LARDER_ASSIGN_OR_RETURN(std::string text, TextOf(manifest));
  shared->sealed = std::make_unique<SealedDatabase>(folder, std::move(text), direct_io);
  // Opens it now, so that damage shows before the first read.
  LARDER_RETURN_IF_ERROR(shared->Use([](Database& /*database*/) { return absl::OkStatus(); }));
  return RowsOf(schemas, shared);
}

}  // namespace larder::ps
