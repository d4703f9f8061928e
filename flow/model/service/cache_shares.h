// Divides the row caches' budgets among the runtimes of a pipeline's devices, by the rules that
// RuntimeOptions states for the devices of a group.

#ifndef LARDER_FLOW_MODEL_SERVICE_CACHE_SHARES_H_
#define LARDER_FLOW_MODEL_SERVICE_CACHE_SHARES_H_

#include <cstdint>

#include "absl/status/status.h"
#include "flow/model/options.h"

namespace larder {

// A copyable value. Const methods are thread-safe.
class CacheShares {
 public:
  // There is at least one share. A host cache of `auto` is sized now.
  explicit CacheShares(int64_t count = 1);

  // Replaces the totals in `options` by the share of the options' device. `taken` says how many
  // runtimes already have a share. FailedPrecondition if no share of a size in bytes is left.
  absl::Status Apply(int64_t taken, RuntimeOptions& options) const;

 private:
  int64_t count_;
  int64_t automatic_host_bytes_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SERVICE_CACHE_SHARES_H_
