#include "ps/trainable/run_folder.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"
#include "ps/store/flat/link_folder.h"

namespace larder::ps {
namespace {

constexpr std::string_view kRun = "run-";
constexpr std::string_view kWorking = "working-";
constexpr std::string_view kCheckpoint = "checkpoint-";
constexpr size_t kIdDigits = 16;

std::string RandomName(std::string_view prefix) {
  std::random_device entropy;
  return absl::StrCat(prefix, absl::Hex(uint64_t{entropy()} << 32 | entropy(), absl::kZeroPad16));
}

bool IsRandomName(std::string_view name, std::string_view prefix) {
  return name.starts_with(prefix) && name.size() == prefix.size() + kIdDigits &&
         std::ranges::all_of(name.substr(prefix.size()), absl::ascii_isxdigit);
}

std::string_view RunOf(std::string_view checkpoint) {
  return checkpoint.substr(0, checkpoint.find('/'));
}

// Removes all that a run holds besides checkpoints, and the run itself if it has none. The caller
// holds the run's lock.
absl::Status Tidy(const std::string& run) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(run));
  bool has_checkpoint = false;
  for (const std::string& name : names) {
    has_checkpoint |= IsRandomName(name, kCheckpoint);
    if (name.starts_with(kWorking) || name.ends_with(kTemporarySuffix))
      LARDER_RETURN_IF_ERROR(RemovePath(absl::StrCat(run, "/", name)));
  }
  return has_checkpoint ? absl::OkStatus() : RemovePath(run);
}

// Leftovers only take up space, so errors are ignored.
void TidyIfUnused(const std::string& run) {
  if (const absl::StatusOr<FileDescriptor> lock = LockFolder(run); lock.ok())
    Tidy(run).IgnoreError();
}

absl::StatusOr<std::vector<std::string>> ListNamed(const std::string& folder,
                                                   std::string_view prefix) {
  LARDER_ASSIGN_OR_RETURN(std::vector<std::string> names, ListFolder(folder));
  std::erase_if(names, [&](const std::string& name) { return !IsRandomName(name, prefix); });
  return names;
}

}  // namespace

absl::Status RunFolder::TidyUnused(const std::string& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> runs, ListNamed(folder, kRun));
  for (const std::string& run : runs) TidyIfUnused(absl::StrCat(folder, "/", run));
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<RunFolder>> RunFolder::Create(const std::string& folder) {
  if (folder.empty()) {
    LARDER_ASSIGN_OR_RETURN(WorkFolder temporary, WorkFolder::Create());
    std::shared_ptr<RunFolder> run(new RunFolder(temporary.path(), FileDescriptor()));
    run->temporary_.emplace(std::move(temporary));
    return run;
  }
  // The run gets its name only once it is locked, so that no other process tidies it away.
  const std::string path = absl::StrCat(folder, "/", RandomName(kRun));
  const std::string unnamed = absl::StrCat(path, kTemporarySuffix);
  LARDER_RETURN_IF_ERROR(MakeFolder(unnamed));
  LARDER_RETURN_IF_ERROR(TidyUnused(folder));
  LARDER_ASSIGN_OR_RETURN(FileDescriptor lock, LockFolder(unnamed));
  LARDER_RETURN_IF_ERROR(RenameFolder(unnamed, path));
  return std::shared_ptr<RunFolder>(new RunFolder(path, std::move(lock)));
}

absl::StatusOr<std::shared_ptr<RunFolder>> RunFolder::Continue(const std::string& folder,
                                                               std::string_view checkpoint) {
  const std::string path = absl::StrCat(folder, "/", RunOf(checkpoint));
  LARDER_ASSIGN_OR_RETURN(FileDescriptor lock, LockFolder(path));
  LARDER_RETURN_IF_ERROR(Tidy(path));
  return std::shared_ptr<RunFolder>(new RunFolder(path, std::move(lock)));
}

RunFolder::~RunFolder() { Tidy(path_).IgnoreError(); }

bool RunFolder::Made(std::string_view checkpoint) const {
  return RunOf(checkpoint) == FileNameOf(path_);
}

std::string RunFolder::NewWorkingPath() {
  return absl::StrCat(path_, "/", kWorking, ++working_folders_);
}

absl::StatusOr<std::string> RunFolder::AddCheckpoint(const std::string& working_path) const {
  const std::string name = RandomName(kCheckpoint);
  LARDER_RETURN_IF_ERROR(LinkFolder(working_path, absl::StrCat(path_, "/", name)));
  return absl::StrCat(FileNameOf(path_), "/", name);
}

bool IsCheckpointName(std::string_view name) {
  const std::string_view run = RunOf(name);
  return IsRandomName(run, kRun) && name.size() > run.size() &&
         IsRandomName(name.substr(run.size() + 1), kCheckpoint);
}

absl::StatusOr<std::vector<std::string>> ListCheckpoints(const std::string& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> runs, ListNamed(folder, kRun));
  std::vector<std::string> checkpoints;
  for (const std::string& run : runs) {
    const auto names = ListNamed(absl::StrCat(folder, "/", run), kCheckpoint);
    if (absl::IsNotFound(names.status())) continue;  // The run has just ended.
    LARDER_RETURN_IF_ERROR(names.status());
    for (const std::string& name : *names) checkpoints.push_back(absl::StrCat(run, "/", name));
  }
  return checkpoints;
}

absl::Status RemoveCheckpoint(const std::string& folder, std::string_view name) {
  const std::string path = absl::StrCat(folder, "/", name);
  const std::string leftover = absl::StrCat(path, kTemporarySuffix);
  absl::Status status = RenameFolder(path, leftover);
  if (status.ok()) status = RemovePath(leftover);
  // Several workers may remove the same checkpoint at once.
  if (!absl::IsNotFound(status)) LARDER_RETURN_IF_ERROR(status);
  TidyIfUnused(absl::StrCat(folder, "/", RunOf(name)));
  return absl::OkStatus();
}

}  // namespace larder::ps
