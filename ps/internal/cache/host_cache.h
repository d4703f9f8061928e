// Presents one table's rows in the row cache's host tier as a RowStore. The device tier reads its
// misses from this store, and writes its changed rows back to this store.

#ifndef LARDER_PS_INTERNAL_CACHE_HOST_CACHE_H_
#define LARDER_PS_INTERNAL_CACHE_HOST_CACHE_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/concurrency/idle_pool.h"
#include "ps/internal/cache/tier.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/store/row_store.h"

namespace larder::ps {

// Attach table() to the tier before use, and detach it before destruction. Thread-safe as a
// RowStore is.
class HostCache final : public RowStore {
 public:
  HostCache(Tier& tier, RowStore& below);

  TierTable& table() { return table_; }
  int64_t hits() const { return hits_; }
  int64_t used() const { return tier_.UsedBy(table_); }

  absl::Status Read(absl::Span<RowRef> rows) override;
  bool writable() const override { return table_.below->writable(); }
  absl::Status Write(absl::Span<const RowRef> rows) override;
  absl::Status Flush();

 private:
  absl::Status WithBatch(absl::FunctionRef<absl::Status(TierBatch&)> work);

  Tier& tier_;
  TierTable table_;
  std::atomic<int64_t> hits_ = 0;
  IdlePool<TierBatch> batches_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_HOST_CACHE_H_
