// Looking after a compile cache's folder. Each function is safe while others use the cache, takes a
// missing folder as empty, and ignores files that are not the cache's. None counts as a use.

#ifndef LARDER_CACHE_COMPILE_MAINTENANCE_H_
#define LARDER_CACHE_COMPILE_MAINTENANCE_H_

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace larder {

struct CompileCacheEntryInfo {
  std::string key;  // 64 hexadecimal digits.
  int64_t bytes = 0;
  std::chrono::system_clock::time_point last_used;
  // As the writer gave it, so it may hold any bytes. Empty unless the entry is sound.
  std::string label;
  // Why the entry cannot be used, starting with its path.
  absl::Status status;
};

// Reads and checks every entry. The most recently used come first.
absl::StatusOr<std::vector<CompileCacheEntryInfo>> ListCompileCache(const std::string& folder);

struct CompileCacheVerification {
  int64_t sound_entries = 0;
  std::vector<absl::Status> problems;  // One for each other entry.
};

// Changes nothing.
absl::StatusOr<CompileCacheVerification> VerifyCompileCache(const std::string& folder);

struct CompileCachePruning {
  int64_t removed_entries = 0;
  int64_t removed_debris = 0;  // Files left by writers that died.
  int64_t removed_bytes = 0;
  int64_t kept_entries = 0;
  int64_t kept_bytes = 0;
};

// Removes debris, entries that are damaged or of another version, and the least recently used
// beyond `max_bytes`. Fails at the first entry that it may not remove.
absl::StatusOr<CompileCachePruning> PruneCompileCache(const std::string& folder, int64_t max_bytes);

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_MAINTENANCE_H_
