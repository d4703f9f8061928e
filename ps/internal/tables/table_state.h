// The implementation of Table. It connects one table's store either to the cache tiers or to a
// resident copy, and keeps the table's statistics.

#ifndef LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_
#define LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "ps/internal/cache/host_cache.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/resident/resident_rows.h"
#include "ps/internal/resident/writable_rows.h"
#include "ps/internal/store_adapter.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/table.h"

namespace larder::ps {

class TableSet;

// A cached table's rows go from the store through the host tier to the device tier. A resident
// table's rows go from the store straight to the resident copy.
//
// A change made on the host is atomic. Its new records are first assembled in a buffer, the
// *pending write*, and the change takes effect when the pending write is committed. The TableSet
// makes sure that a committed write is stored before the table's next use.
class TableState final : public Table {
 public:
  // Takes over `charge`, which the cache has admitted. `index` is the table's index in `set`.
  TableState(CacheState& cache, std::shared_ptr<StoreAdapter> adapter, CacheState::Charge charge,
             std::shared_ptr<TableSet> set, size_t index);
  ~TableState() override;

  static TableState& Of(Table* table) { return *static_cast<TableState*>(table); }

  // Call exactly one of these two, once.
  absl::Status MakeResident();
  absl::Status MakeCached();

  const TableSchema& schema() const override { return adapter_->schema(); }
  bool resident() const override { return resident_rows_ != nullptr || writable_rows_ != nullptr; }
  TableStats stats() const override;
  absl::Status Modify(absl::Span<const int64_t> ids, Start start, Edit edit) override;
  absl::Status WriteBack() override;

  StoreAdapter& adapter() const { return *adapter_; }
  TableSet& set() const { return *set_; }
  size_t index() const { return index_; }
  TierTable& tier_table() { return tier_table_; }
  const TierTable& tier_table() const { return tier_table_; }
  // Null unless the whole table is in the device's memory.
  const std::byte* resident_data() const;
  // Retries a resident table's failed copy. Called after the store has served a batch, which
  // suggests that the copy may now succeed.
  void ResumeCopy() {
    if (resident_rows_ != nullptr) resident_rows_->ResumeCopy();
  }
  // Null unless the table is resident and writable.
  WritableRows* writable_rows() const { return writable_rows_.get(); }
  void CountLookups(int64_t lookups, int64_t misses);
  void CountUnknownIds(int64_t lookups, bool substituted);

  // Replaces a read-only table's store. No batch or prefetch may be using the table.
  void Replace(StoreAdapter::Backing& backing,
               const std::optional<std::vector<int64_t>>& changed_ids);

  // FailedPrecondition if the store is read-only; OutOfRange outside a dense table.
  absl::Status CheckCanChange(absl::Span<const int64_t> ids) const;
  int64_t steps() const { return steps_; }

  // The methods below need exclusive use of the TableSet.

  void set_steps(int64_t steps) { steps_ = steps; }

  // Starts a pending write of zeroed, contiguous records for these distinct ids.
  void BeginPendingWrite(absl::Span<const int64_t> ids);
  absl::Span<const RowRef> pending_write() const { return pending_write_; }
  // Fills the pending write with the table's current records.
  absl::Status ReadIntoPendingWrite(TierBatch& batch);
  void CommitPendingWrite() { committed_ = !pending_write_.empty(); }
  absl::Status StoreCommitted(TierBatch& batch);

  // Writes the changed records to the store.
  absl::Status SaveChanges();
  // Forgets all records in memory, changed or not.
  void Discard();

 private:
  void FollowRowCount();

  CacheState& cache_;
  const std::shared_ptr<StoreAdapter> adapter_;
  CacheState::Charge charge_;
  const std::shared_ptr<TableSet> set_;
  const size_t index_;
  std::shared_ptr<ResidentRows> resident_rows_;
  std::unique_ptr<WritableRows> writable_rows_;
  std::optional<HostCache> host_cache_;
  TierTable tier_table_;
  std::atomic<int64_t> lookups_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> unknown_ids_ = 0;
  std::atomic<int64_t> substitutes_ = 0;
  std::atomic<int64_t> steps_ = 0;

  std::vector<int64_t> pending_ids_;
  std::vector<std::byte> pending_records_;
  std::vector<RowRef> pending_write_;
  bool committed_ = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_
