// The few things that the RocksDB store does with folders itself.

#ifndef LARDER_PS_STORE_ROCKSDB_FOLDERS_H_
#define LARDER_PS_STORE_ROCKSDB_FOLDERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder::ps {

// The changes are durable on return. A folder is made with its parents, and may exist already.
absl::Status MakeFolder(const std::string& path);
absl::Status RenameFolder(const std::string& from, const std::string& to);
absl::Status SyncFolder(const std::string& path);

// Removes a file, or a folder with its contents, if it exists.
absl::Status RemovePath(const std::string& path);

absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path);

// FailedPrecondition if the folder has anything that a store should not be mixed with. The file
// that LockFolder makes does not count.
absl::Status CheckVacant(const std::string& path);

// Holds the folder until the result is closed or the process dies. Aborted if it is held already.
//
// What is locked is the empty file ".lock" in the folder, which is made if it is missing and then
// stays. NFS shares a lock between hosts only if it is on a file that is open for writing.
absl::StatusOr<FileDescriptor> LockFolder(const std::string& path);

// Locks the file `path` in the same way, but waits for a holder, so it is for locks that are held
// only briefly.
absl::StatusOr<FileDescriptor> AwaitFileLock(const std::string& path);

// The positive number in a name that is exactly `prefix` and that number.
std::optional<int64_t> NumberIn(std::string_view name, std::string_view prefix = "");

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_ROCKSDB_FOLDERS_H_
