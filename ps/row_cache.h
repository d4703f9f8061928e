// RowCache keeps the embedding tables of one device under one memory budget, and brings the rows
// that each batch needs into the device's memory.
//
//   LARDER_ASSIGN_OR_RETURN(Lease lease, cache.Acquire(lookups, stream, workspace));
//   kernels.Pool(stream, ...lease.rows(i)...);
//   LARDER_RETURN_IF_ERROR(stream.Synchronize());  // Before the lease ends.

#ifndef LARDER_PS_ROW_CACHE_H_
#define LARDER_PS_ROW_CACHE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/thread_pool.h"
#include "device/context.h"
#include "device/row_kernels.h"
#include "ps/cache_size.h"
#include "ps/lookup.h"
#include "ps/table.h"

namespace larder::ps {

// Each size is a total over all tables, and covers rows, optimizer state and the index. `auto` is
// half of the memory that is available when the cache is created. If the device is the host, there
// is a single tier whose budget is the sum of the two sizes. In that sum `auto` counts as 0, unless
// both sizes are `auto`.
struct RowCacheOptions {
  CacheSize device_cache;
  CacheSize host_cache;
};

// Sizes in bytes. The device's figures include resident tables, except `always_resident` tables.
struct MemoryUse {
  int64_t device_budget = 0;
  int64_t device_used = 0;
  int64_t host_budget = 0;
  int64_t host_used = 0;
};

// The store that is to replace a table's current store.
struct StoreChange {
  Table* table = nullptr;
  std::shared_ptr<RowStore> store;
  // All ids whose rows were changed, added or deleted, in any order. Nullopt if any row may differ.
  std::optional<std::vector<int64_t>> changed_ids;
};

struct TableWarmUp {
  Table* table = nullptr;
  HotRows rows;
};

// The lists, scratch space and copy stream that a lease needs. A workspace serves one lease at a
// time and keeps these between leases, so that a steady stream of batches allocates nothing. It
// serves one cache, and must not outlive that cache's context.
class Workspace {
 public:
  Workspace();
  Workspace(Workspace&&) noexcept;
  Workspace& operator=(Workspace&&) noexcept;
  ~Workspace();

 private:
  friend class RowCache;
  std::unique_ptr<class LeaseState> state_;
};

// Keeps a batch's rows in place. Work that reads the rows must end before the lease does. The
// workspace, and the lookups' tables and ids, must outlive the lease.
class Lease {
 public:
  Lease() = default;
  Lease(Lease&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Lease& operator=(Lease&& other) noexcept {
    Lease ending(std::move(other));
    std::swap(state_, ending.state_);
    return *this;
  }
  ~Lease();

  // The rows of the lookup with this index, on the device. If the device does not compute, the list
  // and the rows are in host memory, and valid once the `compute` stream has been synchronised.
  const RowList& rows(size_t lookup) const;

 private:
  friend class RowCache;
  explicit Lease(LeaseState* state) : state_(state) {}

  LeaseState* state_ = nullptr;
};

// Thread-safe. The context, kernels and pool outlive the cache, and the cache outlives its tables.
class RowCache {
 public:
  static absl::StatusOr<std::unique_ptr<RowCache>> Create(Context& context, RowKernels& kernels,
                                                          ThreadPool& pool,
                                                          const RowCacheOptions& options);

  ~RowCache();

  // Adds one model's tables. A table is removed when its handle is destroyed. The tables are
  // resident if the device's budget then covers all tables, or if they take the place of resident
  // tables that have left, and are otherwise cached. Read-only
  // tables become resident later if that comes to hold. On a host device the call takes the same
  // time for any number of rows: a resident table is copied into memory in the background, and is
  // cached until then. On any device, a writable resident table is copied at its first use.
  // NotFound if a store lacks the substitute row for its unknown ids.
  absl::StatusOr<std::vector<std::unique_ptr<Table>>> AddTables(std::vector<TableOptions> tables);

  // Replaces the stores of read-only tables with other read-only stores, and drops the changed rows
  // from every tier, including cached unknown ids. A resident table reads the changed rows at once.
  // Without `changed_ids`, a resident table is copied again in the background, and a cached table
  // is warmed up with the ids that it held.
  //
  // No lease on these tables may be held or acquired meanwhile. Prefetches, and all use of other
  // tables, may go on. A failed call changes nothing: InvalidArgument if a store differs in more
  // than its name and a keyed table's row count, NotFound as for AddTables, or a store's error.
  absl::Status ReplaceStores(std::vector<StoreChange> changes);

  // Brings the rows of all of a batch's lookups to the device, for work that is queued on `compute`
  // afterwards. Rows that the cache has no room for lie in the workspace. NotFound, naming table
  // and id, for an unknown id (see RefusedIdOf; a Model reports it as OutOfRange); otherwise a
  // store's or the device's error. FailedPrecondition if the workspace is in use. A failed call can
  // be repeated.
  //
  // A lease on a writable table blocks changes, flushes and restores of all tables that were added
  // with that table. Until the lease ends, the thread that acquired it may keep reading those
  // tables, but gets FailedPrecondition if it tries to change, flush or restore them.
  absl::StatusOr<Lease> Acquire(absl::Span<const Lookup> lookups, Stream& compute,
                                Workspace& workspace);

  // Returns all the records of a read-only `always_resident` table, each padded to the device's
  // slot alignment. First finishes the table's copy, if that is under way, and fails if the store
  // or the device does. The address is valid until the table's store is replaced.
  absl::StatusOr<WholeRows> WholeTable(Table& table);

  // Finds the rows that are not cached, and fetches them in the background. They wait beside the
  // cache until a batch takes them. The ids need not be valid, and need not outlive the call.
  // Ignores errors, which a later Acquire will report.
  void Prefetch(absl::Span<const Lookup> lookups);

  // Returns at once, and in the background loads the most used of the listed rows, as many as there
  // is room for, in ascending order of id. The lists also decide how the tables share the budget.
  // Passes over resident and writable tables, invalid ids and errors.
  void Warm(std::vector<TableWarmUp> tables);

  // Waits for the background work so far: prefetches, warm-ups, and resident tables on their way
  // into memory.
  void WaitUntilIdle();

  MemoryUse memory_use() const;

  Context& context() const;
  RowKernels& kernels() const;
  ThreadPool& pool() const;

 private:
  explicit RowCache(std::unique_ptr<class CacheState> state);

  std::unique_ptr<CacheState> state_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_ROW_CACHE_H_
