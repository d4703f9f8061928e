// Lists, verifies and prunes the entries in a compile cache's folder.
//
// Each function is safe while other threads and processes use the cache. It treats a missing folder
// as empty, ignores files that are not the cache's, and leaves each entry's time of last use
// unchanged. It fails if the folder cannot be listed. The caller owns the results.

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
  // The label from the CompileRequest, which may hold any bytes. Empty unless `status` is OK.
  std::string label;
  // OK, or why the entry cannot be used. The message starts with the entry's path.
  absl::Status status;
};

// Reads and checks every entry. The most recently used come first.
absl::StatusOr<std::vector<CompileCacheEntryInfo>> ListCompileCache(const std::string& folder);

struct CompileCacheVerification {
  int64_t sound_entries = 0;
  std::vector<absl::Status> problems;  // One error for each entry that cannot be used.
};

// Checks every entry, and changes nothing.
absl::StatusOr<CompileCacheVerification> VerifyCompileCache(const std::string& folder);

struct CompileCachePruning {
  int64_t removed_entries = 0;
  int64_t removed_debris = 0;  // Files left by writers that died.
  int64_t removed_bytes = 0;
  int64_t kept_entries = 0;
  int64_t kept_bytes = 0;
};

// Removes files left by writers that died, and entries that are damaged or of another format
// version. Then evicts the least recently used entries until the rest fit in `max_bytes`. Fails at
// the first entry that it cannot remove.
absl::StatusOr<CompileCachePruning> PruneCompileCache(const std::string& folder, int64_t max_bytes);

}  // namespace larder

#endif  // LARDER_CACHE_COMPILE_MAINTENANCE_H_
