#include "cache/compile/maintenance.h"

#include "base/status.h"
#include "cache/compile/entry.h"
#include "cache/compile/folder.h"

namespace larder {

using compile_cache_internal::Entry;
using compile_cache_internal::Folder;
using compile_cache_internal::FolderContents;
using compile_cache_internal::FolderFile;

absl::StatusOr<std::vector<CompileCacheEntryInfo>> ListCompileCache(const std::string& folder) {
  const Folder files(folder);
  LARDER_ASSIGN_OR_RETURN(const FolderContents contents, files.Scan());
  std::vector<CompileCacheEntryInfo> infos;
  for (const FolderFile& file : contents.entries) {
    const absl::StatusOr<Entry> entry = files.Read(file.key);
    if (absl::IsNotFound(entry.status())) continue;  // Evicted since the scan.
    infos.push_back({.key = file.key,
                     .bytes = file.bytes,
                     .last_used = file.modified,
                     .label = entry.ok() ? entry->label : "",
                     .status = entry.status()});
  }
  return infos;
}

absl::StatusOr<CompileCacheVerification> VerifyCompileCache(const std::string& folder) {
  LARDER_ASSIGN_OR_RETURN(const std::vector<CompileCacheEntryInfo> infos, ListCompileCache(folder));
  CompileCacheVerification verification;
  for (const CompileCacheEntryInfo& info : infos) {
    if (info.status.ok()) {
      ++verification.sound_entries;
    } else {
      verification.problems.push_back(info.status);
    }
  }
  return verification;
}

absl::StatusOr<CompileCachePruning> PruneCompileCache(const std::string& folder,
                                                      int64_t max_bytes) {
  const Folder files(folder);
  LARDER_ASSIGN_OR_RETURN(const FolderContents before, files.Scan());
  FolderContents after{.transients = before.transients};
  for (const FolderFile& file : before.entries) {
    // An entry that merely cannot be read, such as another user's, may be sound.
    const absl::Status status = files.Read(file.key).status();
    if (absl::IsDataLoss(status) || absl::IsUnimplemented(status)) {
      LARDER_RETURN_IF_ERROR(RemoveFile(file));
    } else {
      after.entries.push_back(file);
    }
  }
  LARDER_RETURN_IF_ERROR(files.Trim(max_bytes, after));
  return CompileCachePruning{
      .removed_entries = std::ssize(before.entries) - std::ssize(after.entries),
      .removed_debris = std::ssize(before.transients) - std::ssize(after.transients),
      .removed_bytes = TotalBytes(before.entries) - TotalBytes(after.entries) +
                       TotalBytes(before.transients) - TotalBytes(after.transients),
      .kept_entries = std::ssize(after.entries),
      .kept_bytes = TotalBytes(after.entries)};
}

}  // namespace larder
