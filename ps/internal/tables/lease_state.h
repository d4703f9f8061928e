// The implementation of Workspace and Lease.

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
#include "ps/internal/cache/batch.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/table_set.h"
#include "ps/internal/tables/table_state.h"
#include "ps/lookup.h"

namespace larder::ps {

// Holds the gates of the writable tables among some lookups.
class ReadGuard {
 public:
  ReadGuard() = default;
  ReadGuard(const ReadGuard&) = delete;
  ReadGuard& operator=(const ReadGuard&) = delete;

  absl::Status Begin(absl::Span<const Lookup> lookups);
  void End();

 private:
  std::vector<TableSet*> sets_;
  std::vector<ReaderWriterLock::Guard> holds_;
};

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
  // Fills in the lists that are a resident table's own ids, and returns the others' total length.
  size_t PlanLists(absl::Span<const Lookup> lookups);
  absl::Status FillLists(absl::Span<const Lookup> lookups, int64_t* indices);
  // See Source::redirection. The first adds a request for each named row, and the second gives
  // its address to the table's unknown ids.
  void RequestNamedRows(absl::Span<const Lookup> lookups);
  void Redirect();
  // Queues what makes the lists usable by whoever pools, and lets `compute` wait for it.
  absl::Status Deliver(absl::Span<const Lookup> lookups, absl::Span<int64_t> indices,
                       Stream& compute);
  absl::Status UploadLists(absl::Span<const int64_t> indices);
  // For a device that does not compute: copies each list's distinct rows to the host.
  absl::Status DownloadRows(absl::Span<const Lookup> lookups, absl::Span<int64_t> indices);
  // False if a table refuses an unknown id of the batch.
  bool CountAndAdmit(absl::Span<const Lookup> lookups);
  absl::Status Refusal(absl::Span<const Lookup> lookups);

  CacheState& cache_;
  const Memory memory_;
  bool held_ = false;
  bool pinned_ = false;
  Stream* copy_stream_ = nullptr;  // Set while a copy may be under way.
  ReadGuard guard_;
  std::vector<const void*> checked_origins_;
  std::vector<RowList> lists_;
  std::vector<Request> requests_;
  std::vector<const TableState*> redirected_;
  std::vector<int64_t> named_addresses_;  // One for each of those.
  Scratch host_indices_;
  Scratch device_indices_;
  std::vector<std::vector<int64_t>> distinct_;  // Of each list, for DownloadRows.
  Scratch host_rows_;
  std::unique_ptr<Event> delivered_;
  Batch batch_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_LEASE_STATE_H_
