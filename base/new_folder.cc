#include "base/new_folder.h"

#include <cstdio>
#include <filesystem>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/status.h"

namespace larder {

absl::StatusOr<NewFolder> NewFolder::Begin(const std::string& path) {
  namespace fs = std::filesystem;
  const fs::path target = (fs::path(path) / "").parent_path();
  std::error_code error;
  if (path.empty() || (fs::exists(target, error) &&
                       !(fs::is_directory(target, error) && fs::is_empty(target, error)))) {
    return absl::FailedPreconditionError(path + ": name a new or an empty folder");
  }
  LARDER_ASSIGN_OR_RETURN(
      WorkFolder work, WorkFolder::Create(target.has_parent_path() ? target.parent_path() : "."));
  NewFolder folder(target, std::move(work));
  if (!fs::create_directory(folder.draft(), error))
    return FileErrorFromErrno(folder.draft(), "make the folder");
  return folder;
}

absl::Status NewFolder::Commit() {
  LARDER_RETURN_IF_ERROR(CopyPermissions(path_, draft()));
  if (std::rename(draft().c_str(), path_.c_str()) != 0) return FileErrorFromErrno(path_, "create");
  return absl::OkStatus();
}

}  // namespace larder
