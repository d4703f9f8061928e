#include "cache/compile/folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <functional>

#include "absl/strings/str_cat.h"
#include "base/atomic_file.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/sha256.h"
#include "base/status.h"

namespace larder::compile_cache_internal {
namespace {

constexpr size_t kKeyDigits = 2 * Sha256Digest::kSize;
constexpr std::string_view kEntrySuffix = ".entry";
constexpr std::string_view kLockSuffix = ".lock";

// Returns the list in `contents` for a file of this name, or null if the cache does not own the
// file.
std::vector<FolderFile>* ListFor(std::string_view name, FolderContents& contents) {
  if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) return nullptr;
  const std::string_view suffix = name.substr(kKeyDigits);
  if (suffix == kEntrySuffix) return &contents.entries;
  const bool partial = suffix.starts_with(absl::StrCat(kEntrySuffix, AtomicFile::kTemporaryInfix));
  return partial || suffix == kLockSuffix ? &contents.transients : nullptr;
}

std::chrono::system_clock::time_point TimeOf(const timespec& time) {
  // A damaged time stamp must not overflow the clock's 64 bits of nanoseconds.
  const std::chrono::seconds seconds(std::clamp<int64_t>(time.tv_sec, 0, int64_t{1} << 33));
  return std::chrono::system_clock::time_point(seconds + std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

absl::Status Folder::Create() const { return MakeFolder(path_, {.mode = 0700, .durable = false}); }

absl::StatusOr<KeyLock> Folder::Lock(std::string_view key,
                                     std::chrono::milliseconds max_wait) const {
  return KeyLock::Acquire(absl::StrCat(path_, "/", key, kLockSuffix), FileMode(), max_wait);
}

absl::StatusOr<Entry> Folder::Read(std::string_view key) const {
  LARDER_ASSIGN_OR_RETURN(const File file, File::Open(EntryPath(key)));
  if (file.size() > kMaxEntryBytes) {
    return absl::DataLossError(absl::StrCat(file.path(), ": too long to be an entry"));
  }
  std::string bytes(file.size(), '\0');
  LARDER_RETURN_IF_ERROR(file.ReadAt(0, bytes.size(), bytes.data()));
  absl::StatusOr<Entry> entry = DecodeEntry(bytes);
  if (!entry.ok()) return Annotate(entry.status(), file.path());
  if (entry->key.Digest().Hex() != key) {
    return absl::DataLossError(absl::StrCat(file.path(), ": the entry belongs to another key"));
  }
  return entry;
}

absl::Status Folder::Write(std::string_view key, std::string_view bytes) const {
  LARDER_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(EntryPath(key), FileMode()));
  LARDER_RETURN_IF_ERROR(file.Append(bytes));
  LARDER_RETURN_IF_ERROR(file.Commit());
  MarkUsed(key);
  return absl::OkStatus();
}

void Folder::MarkUsed(std::string_view key) const {
  // The kernel's own timestamps are too coarse to order uses, so set a precise time. Only the
  // file's owner may do that; other users fall back on the kernel's time.
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  const std::array<timespec, 2> times = {now, now};
  const std::string path = EntryPath(key);
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0 && errno == EPERM) {
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  }
}

absl::StatusOr<FolderContents> Folder::Scan() const {
  FolderContents contents;
  const absl::StatusOr<std::vector<std::string>> names = ListFolder(path_);
  if (absl::IsNotFound(names.status())) return contents;
  LARDER_RETURN_IF_ERROR(names.status());
  for (const std::string& name : *names) {
    const std::string path = absl::StrCat(path_, "/", name);
    std::vector<FolderFile>* const list = ListFor(name, contents);
    struct stat info{};
    if (list == nullptr || stat(path.c_str(), &info) != 0 || !S_ISREG(info.st_mode)) {
      continue;
    }
    list->push_back({.key = name.substr(0, kKeyDigits),
                     .path = path,
                     .bytes = info.st_size,
                     .modified = TimeOf(info.st_mtim)});
  }
  std::ranges::sort(contents.entries, std::greater(), &FolderFile::modified);
  return contents;
}

absl::Status Folder::Trim(int64_t max_bytes, FolderContents& contents) const {
  std::erase_if(contents.transients, [this](const FolderFile& file) {
    const absl::StatusOr<KeyLock> lock = Lock(file.key, std::chrono::milliseconds(0));
    // Releasing the lock removes the lock file. Removing it here too could remove the file of the
    // next process that takes the lock.
    return lock.ok() && (file.path.ends_with(kLockSuffix) || RemoveFile(file).ok());
  });
  std::vector<FolderFile>& entries = contents.entries;
  for (int64_t bytes = TotalBytes(entries); !entries.empty() && bytes > max_bytes;) {
    LARDER_RETURN_IF_ERROR(RemoveFile(entries.back()));
    bytes -= entries.back().bytes;
    entries.pop_back();
  }
  return absl::OkStatus();
}

std::string Folder::EntryPath(std::string_view key) const {
  return absl::StrCat(path_, "/", key, kEntrySuffix);
}

// New files get the folder's group and other permissions, so the owner can share a cache by
// changing the folder's mode.
mode_t Folder::FileMode() const {
  struct stat info{};
  return 0600 | (stat(path_.c_str(), &info) == 0 ? info.st_mode & 0066 : 0);
}

absl::Status RemoveFile(const FolderFile& file) {
  if (unlink(file.path.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return FileErrorFromErrno(file.path, "remove");
}

int64_t TotalBytes(const std::vector<FolderFile>& files) {
  int64_t bytes = 0;
  for (const FolderFile& file : files) bytes += file.bytes;
  return bytes;
}

}  // namespace larder::compile_cache_internal
