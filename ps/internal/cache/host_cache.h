// Presents one table's rows in the row cache's host tier as a RowStore. The device tier reads its
// misses from this store, and writes its changed rows back to this store.

#ifndef LARDER_PS_INTERNAL_CACHE_HOST_CACHE_H_
#define LARDER_PS_INTERNAL_CACHE_HOST_CACHE_H_

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "base/concurrency/idle_pool.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/cache/tier_table.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Thread-safe as a RowStore is.
class HostCache final : public RowStore {
 public:
  HostCache(Tier& tier, RowStore& below, const TierTable::Options& options)
      : RowStore(below.schema()), table_(tier, below, options) {}

  TierTable& table() { return table_; }
  // How many of the device tier's misses were served here. That can be fewer than the hits, because
  // a prefetch may read rows that its batch then finds on the device. The result never falls.
  int64_t HitsAmong(int64_t device_misses) const {
    const std::scoped_lock lock(mutex_);
    return reported_hits_ =
               std::max(reported_hits_, std::min<int64_t>(hits_, device_misses - misses_));
  }

  absl::Status Read(absl::Span<RowRef> rows) override {
    std::unique_ptr<TierBatch> batch = batches_.Take();
    if (batch == nullptr) batch = std::make_unique<TierBatch>(table_.tier());
    const absl::Status status = batch->Read(table_, rows, TierBatch::Intent::kRead, nullptr);
    const int64_t fetched = batch->outcomes().front().fetched;
    misses_ += fetched;
    if (status.ok()) hits_ += std::ssize(rows) - fetched;
    batches_.GiveBack(std::move(batch));
    return status;
  }
  bool writable() const override { return table_.below().writable(); }
  absl::Status Write(absl::Span<const RowRef> rows) override { return table_.Write(rows); }

 private:
  TierTable table_;
  std::atomic<int64_t> hits_ = 0;
  std::atomic<int64_t> misses_ = 0;
  mutable std::mutex mutex_;
  mutable int64_t reported_hits_ = 0;
  IdlePool<TierBatch> batches_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_HOST_CACHE_H_
