#include "flow/model/settings/settings.h"

#include <chrono>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/system.h"
#include "cache/compile/compile_cache.h"
#include "device/ascend/backend.h"
#include "device/cuda/backend.h"
#include "device/sim/backend.h"
#include "ps/store/rocksdb/backend.h"
#include "ps/store/valkey/backend.h"

namespace larder {

absl::StatusOr<RuntimeOptions> RuntimeOptionsFor(const Settings& settings) {
  constexpr int kMaxThreads = 4096;
  if (settings.threads < 0 || settings.threads > kMaxThreads)
    return absl::InvalidArgumentError(absl::StrCat("--threads must be from 0 to ", kMaxThreads));
  const std::optional<Precision> precision = PrecisionNamed(settings.precision);
  if (!precision.has_value())
    return absl::InvalidArgumentError("--precision must be float32, bf16 or int8");
  LARDER_ASSIGN_OR_RETURN(const int64_t work_memory, WorkMemoryFor(settings.work_memory));
  const std::string cache_folder = CacheFolderFor(settings.cache_dir);
  RuntimeOptions options = {
      .device = settings.device,
      .backends = LinkedBackends(cache_folder),
      .threads = settings.threads,
      .precision = *precision,
      .device_cache = settings.device_cache,
      .host_cache = settings.host_cache,
      .work_memory = std::make_shared<MemoryBudget>(work_memory),
      .direct_io = settings.direct_io,
      .store_backends = LinkedStores(),
      .store_options = {.direct_io = settings.direct_io,
                        .timeout = std::chrono::milliseconds(settings.store_timeout_ms),
                        .fail_fast = settings.store_fail_fast},
      .cache_dir = cache_folder};
  if (settings.store.empty()) return options;
  LARDER_ASSIGN_OR_RETURN(ps::Store store, ps::Store::Open(settings.store, options.store_backends,
                                                           options.store_options));
  options.store = std::make_shared<const ps::Store>(std::move(store));
  return options;
}

absl::StatusOr<int64_t> WorkMemoryFor(const CacheSize& work_memory) {
  const int64_t bytes = work_memory.Resolve(MemoryLimit()).value_or(DefaultWorkMemory());
  if (bytes >= 1 << 20) return bytes;
  return absl::InvalidArgumentError("--work_memory must be at least 1MiB");
}

std::string CacheFolderFor(const std::string& cache_dir) {
  if (cache_dir.empty()) return DefaultCompileCacheFolder();
  return cache_dir == "off" ? "" : cache_dir;
}

std::vector<Backend> LinkedBackends(const std::string& cache_folder) {
  return {CudaBackend({.cache_dir = cache_folder}), AscendBackend(), SimBackend()};
}

std::vector<ps::StoreBackend> LinkedStores() { return {ps::RocksDbBackend(), ps::ValkeyBackend()}; }

}  // namespace larder
