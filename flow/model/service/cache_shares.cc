#include "flow/model/service/cache_shares.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/system.h"

namespace larder {

CacheShares::CacheShares(int64_t count)
    : count_(std::max<int64_t>(count, 1)), automatic_host_bytes_(AvailableMemory() / 2) {}

absl::Status CacheShares::Apply(int64_t taken, RuntimeOptions& options) const {
  // A percentage is not divided, since each cache applies it to its own tables.
  for (CacheSize* const size : {&options.device_cache, &options.host_cache}) {
    const int64_t bytes = size->Resolve(/*table_bytes=*/0).value_or(0);
    if (bytes == 0) continue;
    if (taken >= count_) {
      return absl::FailedPreconditionError(absl::StrCat(
          "no share of the caches is left for device '", options.device,
          "': their sizes were divided among ", count_, count_ == 1 ? " device" : " devices",
          " at the first load; restart with this model in place"));
    }
    *size = CacheSize::Bytes(bytes / count_);
  }
  // Each device has memory of its own, but they share the host's. On the CPU, a host cache of
  // `auto` counts as nothing beside a device cache that has a size.
  const bool is_cpu = options.device.substr(0, options.device.find(':')) == "cpu";
  if (count_ > 1 && options.host_cache.is_auto() && (!is_cpu || options.device_cache.is_auto()))
    options.host_cache = CacheSize::Bytes(automatic_host_bytes_ / count_);
  return absl::OkStatus();
}

}  // namespace larder
