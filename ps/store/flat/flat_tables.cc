#include "ps/store/flat/flat_tables.h"

#include <algorithm>
#include <optional>
#include <random>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/flat/crc32c.h"
#include "ps/store/flat/flat_table.h"
#include "ps/store/flat/head.h"

namespace larder::ps {
namespace {

using FlatMode = FlatOptions::Mode;

constexpr size_t kMaxStateBytes = size_t{1} << 30;

std::string HeadPath(const std::string& folder) { return folder + "/head"; }

// A file that should be in the folder and is not has been lost.
template <typename T>
absl::StatusOr<T> Required(absl::StatusOr<T> result) {
  if (absl::IsNotFound(result.status())) return absl::DataLossError(result.status().message());
  return result;
}

}  // namespace

// One rows file and its tables.
struct FlatTables::Contents {
  Contents(int64_t number, std::shared_ptr<RecordFile> file,
           const std::vector<TableSchema>& schemas, const std::vector<TableRoot>& roots,
           const FlatOptions& options)
      : number(number),
        space{.file = std::move(file),
              .levels = std::make_shared<LevelBudget>(
                  options.mode == FlatMode::kLoad ? 0 : options.index_bytes),
              .max_recent = options.recent_ids,
              .min_run = options.recent_ids / (2 * std::ssize(schemas) + 1),
              .read_only = options.mode == FlatMode::kRead} {
    for (size_t i = 0; i < schemas.size(); ++i)
      tables.push_back(std::make_unique<FlatTable>(schemas[i], i, roots[i], space));
  }

  absl::Status AddScratchFile(const std::string& folder) {
    const std::string path = folder + "/scratch";
    LARDER_ASSIGN_OR_RETURN(space.scratch,
                            RecordFile::Open(path, space.file->salt(), RecordFile::Access::kCreate,
                                             /*direct_io=*/false));
    return RemovePath(path);
  }

  absl::Status KeepLevels() const {
    for (const auto& table : tables) LARDER_RETURN_IF_ERROR(table->KeepLevels());
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<TableRoot>> Save() const {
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

  const int64_t number;
  TableSpace space;
  std::vector<std::unique_ptr<FlatTable>> tables;
  bool may_be_in_head = false;
};

FlatTables::FlatTables(std::string folder, std::vector<TableSchema> schemas,
                       const FlatOptions& options)
    : folder_(std::move(folder)), schemas_(std::move(schemas)), options_(options) {}

FlatTables::~FlatTables() = default;

bool FlatTables::AreIn(const std::string& folder) { return Exists(HeadPath(folder)); }

absl::StatusOr<std::unique_ptr<FlatTables>> FlatTables::Open(const std::string& folder,
                                                             std::vector<TableSchema> schemas,
                                                             const FlatOptions& options) {
  LARDER_ASSIGN_OR_RETURN(const std::string bytes, Required(ReadFile(HeadPath(folder))));
  const std::optional<FlatHead> head = DecodeHead(bytes, schemas.size());
  if (!head) return absl::DataLossError(HeadPath(folder) + " is damaged");
  std::unique_ptr<FlatTables> self(new FlatTables(folder, std::move(schemas), options));
  self->last_file_ = std::max(head->rows_file, head->state_file);
  self->state_file_ = head->state_file;
  self->state_checksum_ = head->state_checksum;

  const bool writes = options.mode != FlatMode::kRead;
  LARDER_ASSIGN_OR_RETURN(
      std::shared_ptr<RecordFile> file,
      Required(RecordFile::Open(self->PathOf("rows", head->rows_file), head->salt,
                                writes ? RecordFile::Access::kAppend : RecordFile::Access::kRead,
                                options.direct_io)));
  if (file->size() < head->rows_size) {
    return absl::DataLossError(
        absl::StrCat(file->path(), " has only ", file->size(), " of ", head->rows_size, " bytes"));
  }
  self->contents_ = std::make_shared<Contents>(head->rows_file, std::move(file), self->schemas_,
                                               head->tables, options);
  self->contents_->may_be_in_head = true;
  LARDER_RETURN_IF_ERROR(self->contents_->KeepLevels());
  if (writes) {
    // The head must be durable before the files of the previous head go.
    LARDER_RETURN_IF_ERROR(SyncFolder(folder));
    LARDER_RETURN_IF_ERROR(self->RemoveOtherFiles());
  }
  if (options.mode == FlatMode::kLoad)
    LARDER_RETURN_IF_ERROR(self->contents_->AddScratchFile(folder));
  return self;
}

absl::StatusOr<std::unique_ptr<FlatTables>> FlatTables::Create(const std::string& folder,
                                                               std::vector<TableSchema> schemas,
                                                               const FlatOptions& options) {
  std::unique_ptr<FlatTables> self(new FlatTables(folder, std::move(schemas), options));
  LARDER_ASSIGN_OR_RETURN(self->contents_, self->NewContents(options.mode));
  return self;
}

std::string FlatTables::PathOf(std::string_view kind, int64_t number) const {
  return absl::StrCat(folder_, "/", kind, "-", number);
}

std::shared_ptr<FlatTables::Contents> FlatTables::Current() const {
  const std::scoped_lock lock(mutex_);
  return contents_;
}

absl::StatusOr<std::shared_ptr<FlatTables::Contents>> FlatTables::NewContents(FlatMode mode) {
  std::random_device entropy;
  const uint64_t salt = uint64_t{entropy()} << 32 | entropy();
  LARDER_ASSIGN_OR_RETURN(std::shared_ptr<RecordFile> file,
                          RecordFile::Open(PathOf("rows", ++last_file_), salt,
                                           RecordFile::Access::kCreate, options_.direct_io));
  FlatOptions options = options_;
  options.mode = mode;
  auto contents = std::make_shared<Contents>(last_file_, std::move(file), schemas_,
                                             std::vector<TableRoot>(schemas_.size()), options);
  if (mode == FlatMode::kLoad) LARDER_RETURN_IF_ERROR(contents->AddScratchFile(folder_));
  return contents;
}

std::shared_ptr<RowStore> FlatTables::Snapshot(size_t table) const {
  const std::shared_ptr<Contents> contents = Current();
  return {contents, contents->tables[table].get()};
}

absl::Status FlatTables::Write(size_t table, absl::Span<const RowRef> rows) {
  if (options_.mode == FlatMode::kWrite) LARDER_RETURN_IF_ERROR(CollectGarbageIfDue());
  const std::shared_lock lock(rewrite_mutex_);
  return Current()->tables[table]->Write(rows);
}

absl::StatusOr<int64_t> FlatTables::CountRows(size_t table) {
  return Current()->tables[table]->Consolidate();
}

absl::Status FlatTables::CollectGarbageIfDue() {
  const auto file_size = [&] { return Current()->space.file->size(); };
  if (file_size() <= check_at_) return absl::OkStatus();
  const std::scoped_lock lock(rewrite_mutex_);
  const auto limit = [&] { return 2 * Current()->LiveBytes() + options_.garbage_bytes; };
  if (file_size() <= check_at_) return absl::OkStatus();
  // With no room for a copy, there may still be room for many more writes.
  if (const absl::Status status = file_size() > limit() ? Rewrite() : absl::OkStatus();
      !absl::IsResourceExhausted(status)) {
    LARDER_RETURN_IF_ERROR(status);
  }
  check_at_ = std::max(limit(), file_size() + file_size() / 8);
  return absl::OkStatus();
}

absl::Status FlatTables::Rewrite() {
  std::shared_ptr<Contents> old = Current();
  absl::Cleanup remove_copy = [path = PathOf("rows", last_file_ + 1)] {
    RemovePath(path).IgnoreError();
  };
  LARDER_ASSIGN_OR_RETURN(const std::shared_ptr<Contents> copy, NewContents(FlatMode::kLoad));
  for (size_t i = 0; i < schemas_.size(); ++i) {
    FlatTable& table = *copy->tables[i];
    LARDER_RETURN_IF_ERROR(
        old->tables[i]->Scan([&](absl::Span<const RowRef> block) { return table.Write(block); }));
    LARDER_RETURN_IF_ERROR(table.Consolidate().status());
  }
  LARDER_ASSIGN_OR_RETURN(const std::vector<TableRoot> roots, copy->Save());
  std::move(remove_copy).Cancel();

  const auto fresh =
      std::make_shared<Contents>(copy->number, copy->space.file, schemas_, roots, options_);
  if (options_.mode == FlatMode::kLoad) fresh->space.scratch = copy->space.scratch;
  {
    const std::scoped_lock lock(mutex_);
    contents_ = fresh;
  }
  // Otherwise the next flush removes it.
  if (!old->may_be_in_head) RemovePath(old->space.file->path()).IgnoreError();
  old.reset();  // Frees the old index before the new index takes its memory.
  return fresh->KeepLevels();
}

absl::StatusOr<std::string> FlatTables::ReadState() const {
  if (state_file_ == 0) return "";
  const std::string path = PathOf("state", state_file_);
  LARDER_ASSIGN_OR_RETURN(std::string state, Required(ReadFile(path, kMaxStateBytes)));
  if (Crc32c(0, state.data(), state.size()) != state_checksum_)
    return absl::DataLossError(path + " is damaged");
  return state;
}

absl::Status FlatTables::Flush(std::string_view state) {
  if (state.size() > kMaxStateBytes)
    return absl::InvalidArgumentError("the state beside the tables is limited to 1 GiB");
  const std::shared_ptr<Contents> contents = Current();
  RecordFile& file = *contents->space.file;
  FlatHead head{.rows_file = contents->number, .salt = file.salt()};
  LARDER_ASSIGN_OR_RETURN(head.tables, contents->Save());
  head.rows_size = file.size();
  LARDER_RETURN_IF_ERROR(file.Sync());
  if (!contents->may_be_in_head) LARDER_RETURN_IF_ERROR(SyncFolder(folder_));
  if (!state.empty()) {
    head.state_file = ++last_file_;
    head.state_checksum = Crc32c(0, state.data(), state.size());
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(PathOf("state", head.state_file), state));
  }
  contents->may_be_in_head = true;  // Even a failure may have replaced the head.
  LARDER_RETURN_IF_ERROR(WriteFileAtomically(HeadPath(folder_), EncodeHead(head)));
  state_file_ = head.state_file;
  state_checksum_ = head.state_checksum;
  RemoveOtherFiles().IgnoreError();  // They only take up space.
  return absl::OkStatus();
}

absl::Status FlatTables::Seal() {
  std::shared_ptr<Contents> contents = Current();
  bool indexes_dense_table = false;  // Which needs no index once its rows are in order.
  for (const auto& table : contents->tables) {
    LARDER_RETURN_IF_ERROR(table->Consolidate().status());
    LARDER_ASSIGN_OR_RETURN(const TableRoot root, table->Save());
    indexes_dense_table = indexes_dense_table || (!table->schema().keyed && !root.runs.empty());
  }
  // Sealed garbage stays for good, so much less of it is tolerated than while writing.
  const int64_t live = contents->LiveBytes();
  const bool has_garbage =
      contents->space.file->size() > live + live / 4 + options_.garbage_bytes / 64;
  contents.reset();
  if (indexes_dense_table || has_garbage) LARDER_RETURN_IF_ERROR(Rewrite());
  LARDER_ASSIGN_OR_RETURN(const std::string state, ReadState());
  return Flush(state);
}

absl::Status FlatTables::RemoveOtherFiles() const {
  const std::vector<std::string> kept = {HeadPath(folder_), PathOf("rows", Current()->number),
                                         PathOf("state", state_file_)};
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(folder_, "/", name);
    if (std::ranges::count(kept, path) == 0) LARDER_RETURN_IF_ERROR(RemovePath(path));
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
