#include "ps/internal/cache/host_cache.h"

#include <utility>

#include "base/status.h"

namespace larder::ps {

HostCache::HostCache(Tier& tier, RowStore& below)
    : RowStore(below.schema()), tier_(tier), table_{.below = &below} {}

absl::Status HostCache::Read(absl::Span<RowRef> rows) {
  return WithBatch([&](TierBatch& batch) {
    LARDER_RETURN_IF_ERROR(tier_.Read(table_, rows, Intent::kRead, nullptr, batch));
    hits_ += std::ssize(rows) - batch.parts().front().loaded;
    return absl::OkStatus();
  });
}

absl::Status HostCache::Write(absl::Span<const RowRef> rows) {
  return WithBatch([&](TierBatch& batch) { return tier_.Write(table_, rows, batch); });
}

absl::Status HostCache::Flush() {
  return WithBatch([&](TierBatch& batch) { return tier_.Flush(table_, batch); });
}

absl::Status HostCache::WithBatch(absl::FunctionRef<absl::Status(TierBatch&)> work) {
  std::unique_ptr<TierBatch> batch = batches_.Take();
  if (batch == nullptr) batch = std::make_unique<TierBatch>(tier_.memory());
  const absl::Status status = work(*batch);
  batches_.GiveBack(std::move(batch));
  return status;
}

}  // namespace larder::ps
