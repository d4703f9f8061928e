// The function cache keeps ready-to-run functions, such as compiled models, in memory. It builds
// each function once, however many threads ask for it. See docs/reference/function_cache.md.

#ifndef LARDER_CACHE_FUNCTION_FUNCTION_CACHE_H_
#define LARDER_CACHE_FUNCTION_FUNCTION_CACHE_H_

#include <chrono>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/status.h"
#include "cache/function/function_key.h"
#include "cache/function/untyped_cache.h"

namespace larder {

// Keeps objects of type `Function` up to a total cost, and evicts the objects that have not been
// used recently. Callers share ownership of a function, so it stays valid after it is removed or
// evicted, and after the cache is destroyed. Builders and the functions' destructors run outside
// every lock. Thread-safe. The cache must outlive the calls on it.
template <typename Function>
class FunctionCache {
 public:
  using Deadline = std::chrono::steady_clock::time_point;

  struct Built {
    std::shared_ptr<const Function> function;  // Not null.
    int64_t cost = 1;                          // In the unit of `max_cost`; not negative.
  };

  struct Result {
    std::shared_ptr<const Function> function;
    bool hit = false;  // False if the call built the function or waited for its build.
  };

  // A function that costs more than `max_cost` is returned but not kept.
  explicit FunctionCache(int64_t max_cost = std::numeric_limits<int64_t>::max())
      : cache_(max_cost) {}

  // Returns the function for `key`, calling `build` on this thread if it is neither ready nor being
  // built. A hit allocates nothing. `build` may ask this cache for other functions. Errors:
  //  - the build's error, for its caller and every waiter; the next call builds again;
  //  - DeadlineExceeded if another call's build outlasts `deadline` (a call's own build is
  //    never cut short);
  //  - FailedPrecondition if builds would wait for each other, on one thread or several;
  //  - ResourceExhausted if builds nest more than 64 deep.
  absl::StatusOr<Result> GetOrBuild(const FunctionKey& key,
                                    absl::FunctionRef<absl::StatusOr<Built>()> build,
                                    Deadline deadline = Deadline::max()) {
    if (std::shared_ptr<const void> found = cache_.Find(key)) [[likely]] {
      return Result{std::static_pointer_cast<const Function>(std::move(found)), true};
    }
    return Build(key, build, deadline);
  }

  // Removes the functions of this name, for every device and all options, and returns how many of
  // them were ready. A build in progress still answers the callers that are waiting for it, but its
  // result is not cached.
  int64_t Remove(std::string_view name) { return cache_.Remove(name); }

  FunctionCacheStats stats() const { return cache_.stats(); }

 private:
  using Untyped = function_cache_internal::UntypedCache;

  absl::StatusOr<Result> Build(const FunctionKey& key,
                               absl::FunctionRef<absl::StatusOr<Built>()> build,
                               Deadline deadline) {
    const auto build_untyped = [build]() -> absl::StatusOr<Untyped::Built> {
      LARDER_ASSIGN_OR_RETURN(Built built, build());
      return Untyped::Built{std::move(built.function), built.cost};
    };
    LARDER_ASSIGN_OR_RETURN(Untyped::Result result,
                            cache_.GetOrBuild(key, build_untyped, deadline));
    return Result{std::static_pointer_cast<const Function>(std::move(result.function)), result.hit};
  }

  Untyped cache_;
};

}  // namespace larder

#endif  // LARDER_CACHE_FUNCTION_FUNCTION_CACHE_H_
