#include "ps/store/flat/flat_tables.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/flat/crc32c.h"
#include "ps/store/flat/head.h"
#include "ps/store/flat/table_group.h"

namespace larder::ps {
namespace {

constexpr size_t kMaxStateBytes = size_t{1} << 30;

std::string HeadPath(const std::string& folder) { return folder + "/head"; }

// A file that should be in the folder and is not has been lost.
absl::Status LostIfMissing(const absl::Status& status) {
  return absl::IsNotFound(status) ? absl::DataLossError(status.message()) : status;
}

}  // namespace

FlatTables::FlatTables(std::string folder, const std::vector<TableSchema>& schemas, size_t groups,
                       const FlatOptions& options)
    : folder_(std::move(folder)) {
  const auto levels = std::make_shared<LevelBudget>(options.index_bytes);
  FlatOptions share = options;
  share.recent_ids /= static_cast<int64_t>(groups);
  share.garbage_bytes /= static_cast<int64_t>(groups);
  for (size_t group = 0; group < groups; ++group) {
    std::vector<TableSchema> own;
    for (size_t i = group; i < schemas.size(); i += groups) own.push_back(schemas[i]);
    groups_.push_back(std::make_unique<TableGroup>(absl::StrCat(folder_, "/rows-", group, "-"),
                                                   std::move(own), share, levels));
  }
}

FlatTables::~FlatTables() = default;

bool FlatTables::AreIn(const std::string& folder) { return Exists(HeadPath(folder)); }

absl::StatusOr<std::unique_ptr<FlatTables>> FlatTables::Open(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const FlatOptions& options) {
  const absl::StatusOr<std::string> bytes = ReadFile(HeadPath(folder));
  LARDER_RETURN_IF_ERROR(LostIfMissing(bytes.status()));
  const std::optional<FlatHead> head = DecodeHead(*bytes, schemas.size());
  if (!head) return absl::DataLossError(HeadPath(folder) + " is damaged");
  std::unique_ptr<FlatTables> self(new FlatTables(folder, schemas, head->groups.size(), options));
  self->last_state_file_ = self->state_file_ = head->state_file;
  self->state_checksum_ = head->state_checksum;
  for (size_t i = 0; i < head->groups.size(); ++i)
    LARDER_RETURN_IF_ERROR(LostIfMissing(self->groups_[i]->Open(head->groups[i])));
  if (options.mode == FlatOptions::Mode::kRead) return self;
  // The head must be durable before the files of the previous head go.
  LARDER_RETURN_IF_ERROR(SyncFolder(folder));
  LARDER_RETURN_IF_ERROR(self->RemoveOtherFiles());
  return self;
}

absl::StatusOr<std::unique_ptr<FlatTables>> FlatTables::Create(
    const std::string& folder, const std::vector<TableSchema>& schemas,
    const FlatOptions& options) {
  const size_t groups = std::max<size_t>(std::min(options.groups, schemas.size()), 1);
  std::unique_ptr<FlatTables> self(new FlatTables(folder, schemas, groups, options));
  for (const auto& group : self->groups_) LARDER_RETURN_IF_ERROR(group->Create());
  return self;
}

std::string FlatTables::StatePath(int64_t number) const {
  return absl::StrCat(folder_, "/state-", number);
}

std::shared_ptr<RowStore> FlatTables::Snapshot(size_t table) const {
  return GroupOf(table).Snapshot(IndexInGroup(table));
}

absl::Status FlatTables::Write(size_t table, absl::Span<const RowRef> rows) {
  return GroupOf(table).Write(IndexInGroup(table), rows);
}

absl::Status FlatTables::Erase(size_t table, absl::Span<const int64_t> ids) {
  return GroupOf(table).Erase(IndexInGroup(table), ids);
}

absl::StatusOr<int64_t> FlatTables::CountRows(size_t table) {
  return GroupOf(table).CountRows(IndexInGroup(table));
}

absl::StatusOr<std::string> FlatTables::ReadState() const {
  if (state_file_ == 0) return "";
  absl::StatusOr<std::string> state = ReadFile(StatePath(state_file_), kMaxStateBytes);
  LARDER_RETURN_IF_ERROR(LostIfMissing(state.status()));
  if (Crc32c(0, state->data(), state->size()) != state_checksum_)
    return absl::DataLossError(StatePath(state_file_) + " is damaged");
  return state;
}

absl::Status FlatTables::Flush(std::string_view state) {
  if (state.size() > kMaxStateBytes)
    return absl::InvalidArgumentError("the state beside the tables is limited to 1 GiB");
  FlatHead head;
  for (const auto& group : groups_) {
    LARDER_ASSIGN_OR_RETURN(head.groups.emplace_back(), group->Save());
  }
  // Either branch makes the names of new rows files durable.
  if (state.empty()) {
    LARDER_RETURN_IF_ERROR(SyncFolder(folder_));
  } else {
    head.state_file = ++last_state_file_;
    head.state_checksum = Crc32c(0, state.data(), state.size());
    LARDER_RETURN_IF_ERROR(WriteFileAtomically(StatePath(head.state_file), state));
  }
  LARDER_RETURN_IF_ERROR(WriteFileAtomically(HeadPath(folder_), EncodeHead(head)));
  state_file_ = head.state_file;
  state_checksum_ = head.state_checksum;
  RemoveOtherFiles().IgnoreError();  // They only take up space.
  return absl::OkStatus();
}

absl::Status FlatTables::Seal() {
  for (const auto& group : groups_) LARDER_RETURN_IF_ERROR(group->Compact());
  LARDER_ASSIGN_OR_RETURN(const std::string state, ReadState());
  return Flush(state);
}

void FlatTables::RemoveIfNeverFlushed() {
  if (AreIn(folder_)) return;
  for (const auto& group : groups_) RemovePath(group->path()).IgnoreError();
}

absl::Status FlatTables::RemoveOtherFiles() const {
  std::vector<std::string> kept = {HeadPath(folder_), StatePath(state_file_)};
  for (const auto& group : groups_) kept.push_back(group->path());
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(folder_));
  for (const std::string& name : names) {
    const std::string path = absl::StrCat(folder_, "/", name);
    if (std::ranges::count(kept, path) == 0) LARDER_RETURN_IF_ERROR(RemovePath(path));
  }
  return absl::OkStatus();
}

}  // namespace larder::ps
