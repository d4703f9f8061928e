// Writes a file so that it appears whole or not at all, even if the process crashes.

#ifndef LARDER_BASE_ATOMIC_FILE_H_
#define LARDER_BASE_ATOMIC_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

// A file that appears at its path only on Commit(), which replaces any file already there. Until
// then the file has no name, so not even `kill -9` leaves anything behind. On a file system without
// unnamed files, it is a temporary file beside the path, whose name contains kTemporaryInfix and
// which the destructor removes. Writes are unbuffered. Not thread-safe.
class AtomicFile {
 public:
  static constexpr std::string_view kTemporaryInfix = ".partial-";

  // The folder must exist. InvalidArgument if `path` names something other than a regular file.
  // Without `mode`, the new file starts with the permissions of the file that it will replace (see
  // CopyPermissions), or with 0666 if there is no such file. The umask applies to `mode` and to
  // 0666.
  static absl::StatusOr<AtomicFile> Create(std::string path,
                                           std::optional<mode_t> mode = std::nullopt);

  AtomicFile(AtomicFile&& other) noexcept;
  AtomicFile& operator=(AtomicFile&&) = delete;
  ~AtomicFile();

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }

  absl::Status Append(std::string_view bytes) { return WriteAt(size_, bytes); }
  absl::Status WriteAt(int64_t offset, std::string_view bytes);

  // Makes the bytes durable and renames the file into place. Call it once.
  absl::Status Commit();

 private:
  AtomicFile(std::string path, std::string temporary_path, FileDescriptor fd);

  std::string path_;
  std::string temporary_path_;  // Empty while the file has no temporary name.
  FileDescriptor fd_;
  int64_t size_ = 0;
};

absl::Status WriteFileAtomically(std::string path, std::string_view contents);

// Gives the file or folder `to`, which is about to replace `from`, the mode, access control list,
// group and owner of `from`, as far as this process and the file system may set them. If the group
// cannot be kept, the mode is narrowed so that nobody gains access. Does nothing if `from` is
// absent.
absl::Status CopyPermissions(const std::string& from, const std::string& to);

}  // namespace larder

#endif  // LARDER_BASE_ATOMIC_FILE_H_
