#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "base/file_faults.h"
#include "base/status.h"

namespace larder {
namespace {

FileVersion VersionOf(const struct stat& info) {
  return {.device = info.st_dev,
          .inode = info.st_ino,
          .size = info.st_size,
          .modified_ns = info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec};
}

absl::StatusOr<FileDescriptor> OpenForReading(const std::string& path, int flags) {
  if (FileFaultInjected(FileOperation::kOpen, path)) return FileErrorFromErrno(path, "open");
  FileDescriptor fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | flags));
  if (fd.get() < 0) return FileErrorFromErrno(path, "open");
  return fd;
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<File> File::Open(std::string path) {
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  LARDER_ASSIGN_OR_RETURN(FileDescriptor fd, OpenForReading(path, O_NONBLOCK));
  struct stat info{};
  if (fstat(fd.get(), &info) != 0 || fcntl(fd.get(), F_SETFL, 0) != 0) {
    return FileErrorFromErrno(path, "open");
  }
  if (!S_ISREG(info.st_mode)) {
    return absl::InvalidArgumentError(absl::StrCat(
        path, S_ISDIR(info.st_mode) ? ": is a folder, not a file" : ": is not a regular file"));
  }
  return File(std::move(path), std::move(fd), VersionOf(info));
}

absl::Status File::ReadAt(int64_t offset, size_t size, void* out) const {
  if (FileFaultInjected(FileOperation::kRead, path_)) return FileErrorFromErrno(path_, "read");
  auto* cursor = static_cast<char*>(out);
  while (size > 0) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(fd_.get(), cursor, size, offset));
    if (count < 0) return FileErrorFromErrno(path_, "read");
    if (count == 0) {
      return absl::DataLossError(absl::StrCat(path_, ": the file ends before byte ", offset));
    }
    cursor += count;
    offset += count;
    size -= count;
  }
  return absl::OkStatus();
}

absl::Status File::CheckUnmodified() const {
  struct stat info{};
  if (fstat(fd_.get(), &info) != 0) return FileErrorFromErrno(path_, "inspect");
  if (VersionOf(info) == version_) return absl::OkStatus();
  return absl::DataLossError(
      absl::StrCat(path_, ": the file was modified while in use; replace it by renaming instead"));
}

bool File::IsCurrent() const {
  struct stat info{};
  return stat(path_.c_str(), &info) == 0 && VersionOf(info) == version_;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_size) {
  LARDER_ASSIGN_OR_RETURN(const FileDescriptor fd, OpenForReading(path, 0));
  if (FileFaultInjected(FileOperation::kRead, path)) return FileErrorFromErrno(path, "read");
  std::string contents;
  std::array<char, 1 << 16> block;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd.get(), block.data(), block.size()));
    if (count < 0) return FileErrorFromErrno(path, "read");
    if (count == 0) return contents;
    if (contents.size() + count > max_size) {
      return absl::ResourceExhaustedError(
          absl::StrCat(path, ": the file is longer than the limit of ", max_size, " bytes"));
    }
    contents.append(block.data(), count);
  }
}

absl::Status WriteAll(const FileDescriptor& fd, std::string_view bytes, std::string_view path) {
  while (!bytes.empty()) {
    const ssize_t count = FileFaultInjected(FileOperation::kWrite, path)
                              ? -1
                              : TEMP_FAILURE_RETRY(write(fd.get(), bytes.data(), bytes.size()));
    if (count < 0) return FileErrorFromErrno(path, "write");
    bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status FileErrorFromErrno(std::string_view path, std::string_view action) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat(path, ": cannot ", action));
}

}  // namespace larder
