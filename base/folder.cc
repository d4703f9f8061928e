#include "base/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file_faults.h"
#include "base/path.h"
#include "base/status.h"

namespace larder {
namespace {

constexpr std::string_view kLockName = ".lock";

absl::Status StatusFrom(const std::error_code& error, std::string_view path,
                        std::string_view action) {
  if (!error) return absl::OkStatus();
  errno = error.value();
  return FileErrorFromErrno(path, action);
}

std::string ParentOf(const std::string& path) {
  const std::string parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent;
}

// A lock file is never removed, so everyone who may write to its folder must be able to open it,
// whoever created it.
absl::StatusOr<FileDescriptor> OpenLockFile(const std::string& path) {
  constexpr int kFlags = O_RDWR | O_NOFOLLOW | O_CLOEXEC;
  FileDescriptor made(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666));
  if (made.get() < 0) {
    FileDescriptor found(errno == EEXIST ? open(path.c_str(), kFlags) : -1);
    if (found.get() < 0) return FileErrorFromErrno(path, "open the lock file");
    return found;
  }
  struct stat folder{};
  if (stat(ParentOf(path).c_str(), &folder) != 0)
    return FileErrorFromErrno(path, "open the lock file");
  // Only root may give a file away, and some file systems have no owners or modes at all.
  if (fchown(made.get(), folder.st_uid, folder.st_gid) != 0)
    std::ignore = fchown(made.get(), static_cast<uid_t>(-1), folder.st_gid);
  fchmod(made.get(), folder.st_mode & 0666);
  return made;
}

}  // namespace

absl::Status MakeFolder(const std::string& path, const FolderOptions& options) {
  if (Exists(path)) return absl::OkStatus();
  const std::string parent = ParentOf(path);
  if (parent != path) LARDER_RETURN_IF_ERROR(MakeFolder(parent, options));
  if (mkdir(path.c_str(), options.mode) != 0 && errno != EEXIST)
    return FileErrorFromErrno(path, "make the folder");
  return options.durable ? SyncFolder(parent) : absl::OkStatus();
}

absl::Status RenameFolder(const std::string& from, const std::string& to) {
  if (FileFaultInjected(FileOperation::kRename, from) || rename(from.c_str(), to.c_str()) != 0)
    return FileErrorFromErrno(from, "rename");
  return SyncFolder(ParentOf(to));
}

absl::Status SyncFolder(const std::string& path) {
  const FileDescriptor fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fd.get() < 0) return FileErrorFromErrno(path, "open the folder");
  if (FileFaultInjected(FileOperation::kSync, path) || fsync(fd.get()) != 0)
    return FileErrorFromErrno(path, "sync");
  return absl::OkStatus();
}

absl::Status RemovePath(const std::string& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return StatusFrom(error, path, "remove");
}

absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  LARDER_RETURN_IF_ERROR(StatusFrom(error, path, "list"));
  return names;
}

absl::Status CheckVacant(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(path));
  for (const std::string& name : names) {
    if (name == kLockName || name == "lost+found") continue;
    if (name.find(AtomicFile::kTemporaryInfix) != name.npos) continue;
    return absl::FailedPreconditionError(absl::StrCat(path, " holds other files, such as '", name,
                                                      "'; name an empty or a new folder"));
  }
  return absl::OkStatus();
}

absl::StatusOr<FileDescriptor> LockFolder(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(FileDescriptor fd, OpenLockFile(absl::StrCat(path, "/", kLockName)));
  if (flock(fd.get(), LOCK_EX | LOCK_NB) == 0) return fd;
  if (errno != EWOULDBLOCK) return FileErrorFromErrno(path, "lock");
  return absl::AbortedError(absl::StrCat("another writer is at work in ", path));
}

absl::StatusOr<FileDescriptor> AwaitFileLock(const std::string& path) {
  LARDER_ASSIGN_OR_RETURN(FileDescriptor fd, OpenLockFile(path));
  while (flock(fd.get(), LOCK_EX) != 0) {
    if (errno != EINTR) return FileErrorFromErrno(path, "lock");
  }
  return fd;
}

}  // namespace larder
