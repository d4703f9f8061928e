// The type-erased implementation of FunctionCache, which is compiled once for all function types,
// and the cache's statistics. function_cache.h states ownership, thread safety and errors.

#ifndef LARDER_CACHE_FUNCTION_UNTYPED_CACHE_H_
#define LARDER_CACHE_FUNCTION_UNTYPED_CACHE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cache/function/function_key.h"
#include "cache/function/ready_index.h"

namespace larder {

struct FunctionCacheStats {
  int64_t hits = 0;
  int64_t builds = 0;    // Builds that were started, including those that failed.
  int64_t waits = 0;     // Calls that waited for another call's build.
  int64_t failures = 0;  // Builds that failed.
  int64_t timeouts = 0;  // Waits that reached their deadline.
  int64_t evictions = 0;
  int64_t removals = 0;
  int64_t functions = 0;  // Functions that are in the cache now.
  int64_t cost = 0;       // The total cost of those functions.
};

namespace function_cache_internal {

class UntypedCache {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  struct Built {
    std::shared_ptr<const void> function;
    int64_t cost = 0;
  };
  using Builder = absl::FunctionRef<absl::StatusOr<Built>()>;

  struct Result {
    std::shared_ptr<const void> function;
    bool hit = false;
  };

  explicit UntypedCache(int64_t max_cost);
  ~UntypedCache();

  // Takes no lock. Null means "ask GetOrBuild".
  std::shared_ptr<const void> Find(const FunctionKey& key) { return ready_->Find(key); }
  absl::StatusOr<Result> GetOrBuild(const FunctionKey& key, Builder build, Deadline deadline);
  int64_t Remove(std::string_view name);
  FunctionCacheStats stats() const;

 private:
  class Impl;

  std::unique_ptr<ReadyIndex> ready_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace function_cache_internal
}  // namespace larder

#endif  // LARDER_CACHE_FUNCTION_UNTYPED_CACHE_H_
