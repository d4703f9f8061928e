// Writing a file so that it appears whole or not at all.

#ifndef LARDER_BASE_ATOMIC_FILE_H_
#define LARDER_BASE_ATOMIC_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

// A file that takes its name at Commit(), replacing any other. Until then it has no name where the
// file system allows that, so not even `kill -9` leaves debris; elsewhere it is a sibling whose
// name contains kTemporaryInfix, removed on destruction. Unbuffered. Not thread-safe.
class AtomicFile {
 public:
  static constexpr std::string_view kTemporaryInfix = ".partial-";

  // The folder must exist. InvalidArgument if `path` names something other than a regular file.
  static absl::StatusOr<AtomicFile> Create(std::string path, mode_t mode = 0666);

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

}  // namespace larder

#endif  // LARDER_BASE_ATOMIC_FILE_H_
