// Makes, lists, locks and removes folders. All functions are thread-safe, and every error message
// starts with a path.

#ifndef LARDER_BASE_FOLDER_H_
#define LARDER_BASE_FOLDER_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/file.h"

namespace larder {

struct FolderOptions {
  // The permissions of new folders, before the umask is applied.
  mode_t mode = 0777;
  // Whether new folders survive a crash once they are made. That needs a parent that may be read,
  // on a file system that can sync folders.
  bool durable = true;
};

// Makes a folder and any missing parents. The folder may exist already.
absl::Status MakeFolder(const std::string& path, const FolderOptions& options = {});

// The new name survives a crash once this returns.
absl::Status RenameFolder(const std::string& from, const std::string& to);

// Writes a folder's list of names to disk.
absl::Status SyncFolder(const std::string& path);

// Removes a file, or a folder with its contents, if it exists.
absl::Status RemovePath(const std::string& path);

// The names of a folder's entries, in no particular order.
absl::StatusOr<std::vector<std::string>> ListFolder(const std::string& path);

// FailedPrecondition unless the folder is empty, apart from LockFolder's file, "lost+found" and the
// temporary files of an interrupted AtomicFile.
absl::Status CheckVacant(const std::string& path);

// Locks the folder against other processes, until the result is closed or this process dies.
// Aborted if the folder is locked already.
//
// What is locked is the empty file ".lock" in the folder, which is made if it is missing and then
// stays. NFS shares a lock between hosts only if it is on a file that is open for writing.
absl::StatusOr<FileDescriptor> LockFolder(const std::string& path);

// Locks the file `path` in the same way, but waits if it is locked already. Use it only for locks
// that are held briefly.
absl::StatusOr<FileDescriptor> AwaitFileLock(const std::string& path);

}  // namespace larder

#endif  // LARDER_BASE_FOLDER_H_
