// Reads and writes files through descriptors that close themselves. Every error message starts with
// the file's path.

#ifndef LARDER_BASE_FILE_H_
#define LARDER_BASE_FILE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

// Owns a file descriptor, or nothing if negative.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return fd_; }

 private:
  int fd_;
};

// Identifies a file's contents. The version changes when the file is replaced, resized or written
// to.
struct FileVersion {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t modified_ns = 0;

  friend bool operator==(const FileVersion&, const FileVersion&) = default;
};

// A regular file, open for reading at any offset. Thread-safe.
class File {
 public:
  // NotFound if there is no such file; InvalidArgument if it is a folder, pipe or device.
  static absl::StatusOr<File> Open(std::string path);

  const std::string& path() const { return path_; }
  int fd() const { return fd_.get(); }
  // The version and size at the time when the file was opened.
  const FileVersion& version() const { return version_; }
  int64_t size() const { return version_.size; }

  // Reads exactly `size` bytes. DataLoss if the file ends first.
  absl::Status ReadAt(int64_t offset, size_t size, void* out) const;

  // DataLoss if the open file was written to or resized. Renaming another file over its path does
  // not count, because the open file stays intact.
  absl::Status CheckUnmodified() const;

  // Whether the path still leads to this file, unmodified.
  bool IsCurrent() const;

 private:
  File(std::string path, FileDescriptor fd, FileVersion version)
      : path_(std::move(path)), fd_(std::move(fd)), version_(version) {}

  std::string path_;
  FileDescriptor fd_;
  FileVersion version_;
};

// Reads to the end, so it works for /proc and pipes too. ResourceExhausted past `max_size` bytes.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_size = size_t{1} << 30);

// Writes at the descriptor's position, to a file or a pipe. `path` is for the message.
absl::Status WriteAll(const FileDescriptor& fd, std::string_view bytes, std::string_view path);

// Returns the error "`path`: cannot `action`: " plus the text of errno, with the status code that
// matches errno.
absl::Status FileErrorFromErrno(std::string_view path, std::string_view action);

}  // namespace larder

#endif  // LARDER_BASE_FILE_H_
