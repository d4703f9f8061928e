// The files of a cache folder. KEY is a key's digest in hexadecimal:
//
//   KEY.entry             an entry, whose modification time is its last use
//   KEY.lock              held while KEY is compiled and written
//   KEY.entry.partial-*   an entry on its way into place
//
// The last two are debris when nobody holds the lock. Files with other names are never touched.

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
  std::vector<FolderFile> transients;
};

// Thread-safe, and safe beside other processes.
class Folder {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}

  // Makes the folder and its missing parents, open to the user alone.
  absl::Status Create() const;
  absl::StatusOr<KeyLock> Lock(std::string_view key, std::chrono::milliseconds max_wait) const;

  // NotFound if absent, DataLoss if it holds another key; else fails as DecodeEntry does.
  absl::StatusOr<Entry> Read(std::string_view key) const;
  absl::Status Write(std::string_view key, std::string_view bytes) const;
  // Does nothing in a read-only folder.
  void MarkUsed(std::string_view key) const;

  // A missing folder is empty.
  absl::StatusOr<FolderContents> Scan() const;

  // Removes the debris and the least recently used entries, until at most `max_bytes` remain, and
  // drops them from `contents`.
  absl::Status Trim(int64_t max_bytes, FolderContents& contents) const;

 private:
  std::string EntryPath(std::string_view key) const;
  mode_t FileMode() const;

  std::string path_;
};

// It is no error if another process got there first.
absl::Status RemoveFile(const FolderFile& file);

int64_t TotalBytes(const std::vector<FolderFile>& files);

}  // namespace larder::compile_cache_internal

#endif  // LARDER_CACHE_COMPILE_FOLDER_H_
