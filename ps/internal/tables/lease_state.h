// The implementation of Workspace and Lease (see ps/row_cache.h). It brings the rows of one batch
// of lookups to the device, builds the row lists that the pooling kernels read, and keeps the rows
// in place.

#ifndef LARDER_PS_INTERNAL_TABLES_LEASE_STATE_H_
#define LARDER_PS_INTERNAL_TABLES_LEASE_STATE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/context.h"
#include "device/row_kernels.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/table_set.h"
#include "ps/internal/tables/table_state.h"
#include "ps/lookup.h"

namespace larder::ps {

// Not thread-safe.
class LeaseState {
 public:
  explicit LeaseState(CacheState& cache);

  // Release must follow, whatever the result.
  absl::Status Acquire(absl::Span<const Lookup> lookups, Stream& compute);
  void Release();
  bool held() const { return held_; }

  const RowList& rows(size_t lookup) const { return lists_[lookup]; }
  const CacheState& cache() const { return cache_; }

 private:
  absl::Status CheckStores(absl::Span<const Lookup> lookups);
  // Takes a shared lock on the TableSet of each writable table.
  absl::Status LockSets(absl::Span<const Lookup> lookups);
  // Starts a row list for each lookup. A resident table on the host can use the lookup's ids as its
  // indices. Returns how many indices all the other lists need.
  size_t PlanLists(absl::Span<const Lookup> lookups);
  absl::Status FillLists(absl::Span<const Lookup> lookups, int64_t* indices);
  // Queues the copies that put the row lists where the pooling kernels run, and makes `compute`
  // wait for those copies.
  absl::Status Deliver(absl::Span<const Lookup> lookups, absl::Span<int64_t> indices,
                       Stream& compute);
  absl::Status UploadLists(absl::Span<const int64_t> indices);
  // For a device that does not compute: copies each list's distinct rows to the host.
  absl::Status DownloadRows(absl::Span<const Lookup> lookups, absl::Span<int64_t> indices);
  // Updates the tables' statistics. Returns false if the batch has an unknown id in a table for
  // which unknown ids are errors.
  bool CountAndAccept(absl::Span<const Lookup> lookups);
  absl::Status Refusal(absl::Span<const Lookup> lookups);

  CacheState& cache_;
  const TierMemory memory_;
  bool held_ = false;
  Stream* copy_stream_ = nullptr;  // Set while a copy may be under way.
  std::vector<TableSet*> sets_;
  std::vector<ReaderWriterLock::Guard> set_locks_;
  std::vector<const void*> checked_origins_;
  std::vector<RowList> lists_;
  std::vector<TierBatch::Request> requests_;
  // These follow `batch_.outcomes()`. See StoreAdapter::redirection for the substitutes.
  std::vector<TableState*> cached_;
  std::vector<int64_t> substitute_addresses_;
  ScratchSpace host_indices_;
  ScratchSpace device_indices_;
  // Each list's distinct rows, for DownloadRows.
  std::vector<std::vector<int64_t>> distinct_;
  ScratchSpace host_rows_;
  std::unique_ptr<Event> delivered_;
  TierBatch batch_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_LEASE_STATE_H_
