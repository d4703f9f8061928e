#include "ps/store/flat/table_group.h"

#include <algorithm>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/status.h"

namespace larder::ps {

// One rows file and its tables.
struct TableGroup::Contents {
  absl::Status KeepLevels() const {
    for (const auto& table : tables) LARDER_RETURN_IF_ERROR(table->KeepLevels());
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<TableRoot>> SaveTables() const {
    std::vector<TableRoot> roots;
    for (const auto& table : tables) {
      LARDER_ASSIGN_OR_RETURN(roots.emplace_back(), table->Save());
    }
    return roots;
  }

  int64_t LiveBytes() const {
    int64_t bytes = 0;
    for (const auto& table : tables) bytes += table->LiveBytes();
    return bytes;
  }

  int64_t number = 0;
  bool was_saved = false;
  TableSpace space;
  std::vector<std::unique_ptr<FlatTable>> tables;
};

absl::Status TableGroup::Open(const GroupRoot& root) {
  const bool reads = options_.mode == FlatOptions::Mode::kRead;
  LARDER_ASSIGN_OR_RETURN(
      std::shared_ptr<RecordFile> file,
      RecordFile::Open(PathOf(root.file), root.salt,
                       reads ? RecordFile::Access::kRead : RecordFile::Access::kAppend,
                       options_.direct_io));
  if (file->size() < root.size) {
    return absl::DataLossError(
        absl::StrCat(file->path(), " has only ", file->size(), " of ", root.size, " bytes"));
  }
  LARDER_ASSIGN_OR_RETURN(contents_,
                          NewContents(root.file, std::move(file), root.tables, options_.mode));
  contents_->was_saved = true;
  return contents_->KeepLevels();
}

absl::Status TableGroup::Create() {
  LARDER_ASSIGN_OR_RETURN(contents_, EmptyContents(1, options_.mode));
  return absl::OkStatus();
}

std::string TableGroup::path() const { return PathOf(Current()->number); }

std::string TableGroup::PathOf(int64_t file) const { return absl::StrCat(prefix_, file); }

std::shared_ptr<TableGroup::Contents> TableGroup::Current() const {
  const std::scoped_lock lock(mutex_);
  return contents_;
}

absl::StatusOr<std::shared_ptr<TableGroup::Contents>> TableGroup::NewContents(
    int64_t number, std::shared_ptr<RecordFile> file, const std::vector<TableRoot>& roots,
    FlatOptions::Mode mode) const {
  auto contents = std::make_shared<Contents>();
  contents->number = number;
  TableSpace& space = contents->space;
  space.file = std::move(file);
  space.levels = levels_;
  space.max_recent = options_.recent_ids;
  space.min_run = options_.recent_ids / (2 * std::ssize(schemas_) + 1);
  space.read_only = mode == FlatOptions::Mode::kRead;
  if (mode == FlatOptions::Mode::kLoad) {
    space.levels = std::make_shared<LevelBudget>(0);
    const std::string path = prefix_ + "scratch";
    LARDER_ASSIGN_OR_RETURN(space.scratch,
                            RecordFile::Open(path, space.file->salt(), RecordFile::Access::kCreate,
                                             /*direct_io=*/false));
    LARDER_RETURN_IF_ERROR(RemovePath(path));
  }
  for (size_t i = 0; i < schemas_.size(); ++i)
    contents->tables.push_back(std::make_unique<FlatTable>(schemas_[i], i, roots[i], space));
  return contents;
}

absl::StatusOr<std::shared_ptr<TableGroup::Contents>> TableGroup::EmptyContents(
    int64_t number, FlatOptions::Mode mode) const {
  std::random_device entropy;
  const uint64_t salt = uint64_t{entropy()} << 32 | entropy();
  LARDER_ASSIGN_OR_RETURN(
      std::shared_ptr<RecordFile> file,
      RecordFile::Open(PathOf(number), salt, RecordFile::Access::kCreate, options_.direct_io));
  return NewContents(number, std::move(file), std::vector<TableRoot>(schemas_.size()), mode);
}

std::shared_ptr<RowStore> TableGroup::Snapshot(size_t table) const {
  const std::shared_ptr<Contents> contents = Current();
  return {contents, contents->tables[table].get()};
}

absl::Status TableGroup::Write(size_t table, absl::Span<const RowRef> rows) {
  if (options_.mode == FlatOptions::Mode::kWrite) LARDER_RETURN_IF_ERROR(CollectGarbageIfDue());
  const std::shared_lock lock(rewrite_mutex_);
  return Current()->tables[table]->Write(rows);
}

absl::Status TableGroup::Erase(size_t table, absl::Span<const int64_t> ids) {
  const std::shared_lock lock(rewrite_mutex_);
  return Current()->tables[table]->Erase(ids);
}

absl::StatusOr<int64_t> TableGroup::CountRows(size_t table) {
  return Current()->tables[table]->Consolidate();
}

absl::Status TableGroup::CollectGarbageIfDue() {
  const auto file_size = [&] { return Current()->space.file->size(); };
  const auto limit = [&] { return 2 * Current()->LiveBytes() + options_.garbage_bytes; };
  if (file_size() <= check_at_) return absl::OkStatus();
  const std::scoped_lock lock(rewrite_mutex_);
  if (file_size() <= check_at_) return absl::OkStatus();
  const absl::Status status = file_size() > limit() ? Rewrite() : absl::OkStatus();
  // With no room for a copy, there may still be room for many more writes.
  if (!absl::IsResourceExhausted(status)) LARDER_RETURN_IF_ERROR(status);
  check_at_ = std::max(limit(), file_size() + file_size() / 8);
  return absl::OkStatus();
}

absl::Status TableGroup::Rewrite() {
  std::shared_ptr<Contents> old = Current();
  const int64_t number = old->number + 1;
  absl::Cleanup remove_copy = [&] { RemovePath(PathOf(number)).IgnoreError(); };
  LARDER_ASSIGN_OR_RETURN(const auto copy, EmptyContents(number, FlatOptions::Mode::kLoad));
  for (size_t i = 0; i < schemas_.size(); ++i) {
    FlatTable& table = *copy->tables[i];
    LARDER_RETURN_IF_ERROR(
        old->tables[i]->Scan([&](absl::Span<const RowRef> block) { return table.Write(block); }));
    LARDER_RETURN_IF_ERROR(table.Consolidate().status());
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<TableRoot> roots, copy->SaveTables());
  LARDER_ASSIGN_OR_RETURN(const auto fresh,
                          NewContents(number, copy->space.file, roots, options_.mode));
  std::move(remove_copy).Cancel();
  {
    const std::scoped_lock lock(mutex_);
    contents_ = fresh;
  }
  if (!old->was_saved) RemovePath(PathOf(old->number)).IgnoreError();
  old.reset();  // Returns the old index's memory to the budget.
  return fresh->KeepLevels();
}

absl::Status TableGroup::Compact() {
  const std::shared_ptr<Contents> contents = Current();
  // A dense table needs no index once its rows are in order.
  bool indexes_dense_table = false;
  for (const auto& table : contents->tables) {
    LARDER_RETURN_IF_ERROR(table->Consolidate().status());
    LARDER_ASSIGN_OR_RETURN(const TableRoot root, table->Save());
    indexes_dense_table = indexes_dense_table || (!table->schema().keyed && !root.runs.empty());
  }
  // This garbage would stay for good, so much less of it is tolerated than while writing.
  const int64_t live = contents->LiveBytes();
  const bool has_garbage =
      contents->space.file->size() > live + live / 4 + options_.garbage_bytes / 64;
  return indexes_dense_table || has_garbage ? Rewrite() : absl::OkStatus();
}

absl::StatusOr<GroupRoot> TableGroup::Save() {
  // Such a file can never be synced, but a copy can. The checksums reveal any page that was lost.
  if (Current()->space.file->SyncHasFailed()) LARDER_RETURN_IF_ERROR(Rewrite());
  const std::shared_ptr<Contents> contents = Current();
  RecordFile& file = *contents->space.file;
  LARDER_ASSIGN_OR_RETURN(std::vector<TableRoot> roots, contents->SaveTables());
  LARDER_RETURN_IF_ERROR(file.Sync());
  contents->was_saved = true;
  return GroupRoot{contents->number, file.salt(), file.size(), std::move(roots)};
}

}  // namespace larder::ps
