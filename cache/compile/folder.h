// Reads, writes and evicts the files in a compile cache's folder. KEY is a key's digest in
// hexadecimal:
//
//   KEY.entry             an entry, whose modification time is its last use
//   KEY.lock              held while KEY is compiled and written
//   KEY.entry.partial-*   an entry that is still being written
//
// When nobody holds the lock, the last two are "debris": files left by a writer that died. Files
// with other names are never touched.

#ifndef LARDER_CACHE_COMPILE_FOLDER_H_
#define LARDER_CACHE_COMPILE_FOLDER_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cache/compile/entry.h"
#include "cache/compile/key_lock.h"

namespace larder::compile_cache_internal {

struct FolderFile {
  std::string key;
  std::string path;
  int64_t bytes = 0;
  std::chrono::system_clock::time_point modified;
};

struct FolderContents {
  std::vector<FolderFile> entries;  // Most recently used first.
  // Lock files and partly written entries.
  std::vector<FolderFile> transients;
};

// Thread-safe, and safe while other processes use the same folder.
class Folder {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}

  // Makes the folder and its missing parents, open to the user alone.
  absl::Status Create() const;
  absl::StatusOr<KeyLock> Lock(std::string_view key, std::chrono::milliseconds max_wait) const;

  // NotFound if there is no entry, and DataLoss if the file holds another key's entry. Otherwise
  // fails as DecodeEntry does.
  absl::StatusOr<Entry> Read(std::string_view key) const;
  absl::Status Write(std::string_view key, std::string_view bytes) const;
  // Sets the entry's time of last use to now. Does nothing in a read-only folder.
  void MarkUsed(std::string_view key) const;

  // Lists the cache's files. A missing folder counts as empty.
  absl::StatusOr<FolderContents> Scan() const;

  // Removes the debris and the least recently used entries, until at most `max_bytes` remain, and
  // drops them from `contents`.
  absl::Status Trim(int64_t max_bytes, FolderContents& contents) const;

 private:
  std::string EntryPath(std::string_view key) const;
  mode_t FileMode() const;

  std::string path_;
};

// Succeeds also if another process has already removed the file.
absl::Status RemoveFile(const FolderFile& file);

int64_t TotalBytes(const std::vector<FolderFile>& files);

}  // namespace larder::compile_cache_internal

#endif  // LARDER_CACHE_COMPILE_FOLDER_H_
