#include "base/atomic_file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file_faults.h"
#include "base/path.h"
#include "base/status.h"
#include "base/write_behind.h"

namespace larder {
namespace {

std::string TemporaryPathFor(const std::string& path) {
  std::random_device random;
  return absl::StrCat(path, AtomicFile::kTemporaryInfix, absl::Hex(random()), absl::Hex(random()));
}

// An unnamed file can be given a name only through /proc.
std::string ProcPath(const FileDescriptor& fd) { return absl::StrCat("/proc/self/fd/", fd.get()); }

// Gives the open file `fd` the permissions of `old_path`, whose stat is `old`. The steps are
// ordered so that the new file is never open to more users than the old file is. A step that fails
// is skipped, because some file systems support none of them.
void TakePermissions(const std::string& old_path, const struct stat& old,
                     const FileDescriptor& fd) {
  constexpr char kAclName[] = "system.posix_acl_access";
  std::string acl(XATTR_SIZE_MAX, '\0');
  acl.resize(std::max<ssize_t>(getxattr(old_path.c_str(), kAclName, acl.data(), acl.size()), 0));
  fremovexattr(fd.get(), kAclName);  // The file may have inherited an ACL from its folder.

  mode_t mode = old.st_mode & (S_ISDIR(old.st_mode) ? ALLPERMS : ACCESSPERMS);
  const bool has_group = fchown(fd.get(), /*owner=*/-1, old.st_gid) == 0;
  if (!acl.empty()) {
    // With an ACL, the mode's group bits are the ACL's mask. If the ACL cannot be copied, those
    // bits would admit the whole group, so only the owner keeps access.
    if (!has_group || fsetxattr(fd.get(), kAclName, acl.data(), acl.size(), 0) != 0)
      mode &= S_IRWXU;
  } else if (!has_group) {
    const mode_t common = mode & (mode >> 3) & S_IRWXO;
    mode = (mode & S_IRWXU) | common << 3 | common;
  }
  fchmod(fd.get(), mode);
  std::ignore = fchown(fd.get(), old.st_uid, /*group=*/-1);
}

}  // namespace

absl::StatusOr<AtomicFile> AtomicFile::Create(std::string path, std::optional<mode_t> mode) {
  if (FileFaultInjected(FileOperation::kOpen, path)) return FileErrorFromErrno(path, "create");
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": exists and is not a regular file"));
  }
  const mode_t first_mode = mode.value_or(exists ? 0600 : 0666);
  FileDescriptor fd(
      open((FolderOf(path) + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, first_mode));
  std::string temporary_path;
  if (fd.get() < 0 || access(ProcPath(fd).c_str(), F_OK) != 0) {
    temporary_path = TemporaryPathFor(path);
    fd = FileDescriptor(
        open(temporary_path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, first_mode));
    if (fd.get() < 0) return FileErrorFromErrno(path, "create");
  }
  if (exists && !mode.has_value()) TakePermissions(path, old, fd);
  return AtomicFile(std::move(path), std::move(temporary_path), std::move(fd));
}

AtomicFile::AtomicFile(std::string path, std::string temporary_path, FileDescriptor fd)
    : path_(std::move(path)), temporary_path_(std::move(temporary_path)), fd_(std::move(fd)) {}

AtomicFile::AtomicFile(AtomicFile&& other) noexcept
    : path_(std::move(other.path_)),
      temporary_path_(std::exchange(other.temporary_path_, {})),
      fd_(std::move(other.fd_)),
      size_(other.size_) {}

AtomicFile::~AtomicFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

absl::Status AtomicFile::WriteAt(int64_t offset, std::string_view bytes) {
  if (FileFaultInjected(FileOperation::kWrite, path_)) return FileErrorFromErrno(path_, "write");
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pwrite(fd_.get(), bytes.data(), bytes.size(), offset));
    if (count < 0) return FileErrorFromErrno(path_, "write");
    WriteBehind(fd_.get(), offset, offset + count);
    bytes.remove_prefix(count);
    offset += count;
    size_ = std::max(size_, offset);
  }
  return absl::OkStatus();
}

absl::Status AtomicFile::Commit() {
  if (FileFaultInjected(FileOperation::kSync, path_) || fsync(fd_.get()) != 0) {
    return FileErrorFromErrno(path_, "write");
  }
  // linkat cannot replace a file, so an unnamed file first gets a temporary name.
  if (temporary_path_.empty()) {
    std::string name = TemporaryPathFor(path_);
    if (linkat(AT_FDCWD, ProcPath(fd_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      return FileErrorFromErrno(path_, "create");
    }
    temporary_path_ = std::move(name);
  }
  if (FileFaultInjected(FileOperation::kRename, path_) ||
      std::rename(temporary_path_.c_str(), path_.c_str()) != 0) {
    return FileErrorFromErrno(path_, "replace");
  }
  temporary_path_.clear();
  // Unlike SyncFolder, this accepts a file system that cannot sync a folder, and a write-only
  // folder, which cannot be opened. The file is already in place.
  const FileDescriptor folder(
      open((FolderOf(path_) + ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0 && fsync(folder.get()) != 0 && errno != EINVAL) {
    return FileErrorFromErrno(path_, "sync the folder");
  }
  return absl::OkStatus();
}

absl::Status WriteFileAtomically(std::string path, std::string_view contents) {
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(std::move(path)));
  LARDER_RETURN_IF_ERROR(file.Append(contents));
  return file.Commit();
}

absl::Status CopyPermissions(const std::string& from, const std::string& to) {
  struct stat old{};
  if (stat(from.c_str(), &old) != 0) return absl::OkStatus();
  const FileDescriptor fd(open(to.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd.get() < 0) return FileErrorFromErrno(to, "open");
  TakePermissions(from, old, fd);
  return absl::OkStatus();
}

}  // namespace larder
