#include "base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/file_faults.h"
#include "base/path.h"
#include "base/status.h"

namespace larder {
namespace {

std::string TemporaryPathFor(const std::string& path) {
  std::random_device random;
  return absl::StrCat(path, AtomicFile::kTemporaryInfix, absl::Hex(random()), absl::Hex(random()));
}

// An unnamed file can be given a name only through /proc.
std::string ProcPath(const FileDescriptor& fd) { return absl::StrCat("/proc/self/fd/", fd.get()); }

}  // namespace

absl::StatusOr<AtomicFile> AtomicFile::Create(std::string path, mode_t mode) {
  if (FileFaultInjected(FileOperation::kOpen, path)) return FileErrorFromErrno(path, "create");
  if (struct stat info{}; stat(path.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(path, ": exists and is not a regular file"));
  }
  FileDescriptor fd(open((FolderOf(path) + ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (fd.get() >= 0 && access(ProcPath(fd).c_str(), F_OK) == 0) {
    return AtomicFile(std::move(path), "", std::move(fd));
  }
  std::string temporary_path = TemporaryPathFor(path);
  fd = FileDescriptor(open(temporary_path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
  if (fd.get() < 0) return FileErrorFromErrno(path, "create");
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
  // linkat cannot replace a file, so even an unnamed one goes through a temporary name.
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
  // Some file systems cannot sync a folder, and a write-only folder cannot be opened.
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

}  // namespace larder
