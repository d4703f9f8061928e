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
#include "absl/status/statusor.h"
#include "base/concurrency/reader_writer_lock.h"
#include "ps/internal/cache/host_cache.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/resident/resident_rows.h"
#include "ps/internal/resident/writable_rows.h"
#include "ps/internal/store_adapter.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/lookup.h"
#include "ps/store/staged_rows.h"
#include "ps/table.h"

namespace larder::ps {

class TableSet;

// A cached table's rows go from the store through the host tier and the staged rows to the device
// tier. A resident table's rows go from the store straight to the resident copy, and the table is
// cached for as long as that copy is incomplete.
//
// A change made on the host is atomic. Its new records are first assembled in a buffer, the
// *pending write*, and the change takes effect when the pending write is committed. The TableSet
// makes sure that a committed write is stored before the table's next use.
class TableState final : public Table {
 public:
  // How background work reaches a table, which may be destroyed or have its store replaced
  // meanwhile.
  struct Access {
    // Returns the result of `work`, or false if the table is gone.
    bool With(absl::FunctionRef<bool(TableState&)> work) {
      const ReaderWriterLock::Guard reading = lock.LockShared();
      return table != nullptr && work(*table);
    }

    ReaderWriterLock lock;
    TableState* table = nullptr;
  };
  using Ref = std::shared_ptr<Access>;

  // Takes over `charge`, which the cache has admitted. `index` is the table's index in `set`.
  TableState(CacheState& cache, std::shared_ptr<StoreAdapter> adapter, CacheState::Charge charge,
             std::shared_ptr<TableSet> set, size_t index);
  ~TableState() override;

  static TableState& Of(Table* table) { return *static_cast<TableState*>(table); }

  // Call exactly one of these two, once.
  absl::Status MakeResident();
  void AwaitRoom();

  const TableSchema& schema() const override { return adapter_->schema(); }
  bool resident() const override;
  TableStats stats() const override;
  HotRows hot_rows() const override;
  bool gains_from_prefetch() const override;
  absl::Status Modify(absl::Span<const int64_t> ids, Start start, Edit edit) override;
  absl::Status WriteBack() override;

  StoreAdapter& adapter() const { return *adapter_; }
  TableSet& set() const { return *set_; }
  size_t index() const { return index_; }
  const Ref& ref() const { return ref_; }
  TierTable& tier_table() { return *tier_table_; }
  // The table's part of the device tier, and of the host tier if there is one.
  absl::Span<TierTable* const> tiers() const { return tiers_; }
  StagedRows& staged_rows() { return staged_rows_; }
  // Null unless the whole table is in the device's memory, in which case its caches are dropped.
  const std::byte* ResidentData();
  // See RowCache::WholeTable.
  absl::StatusOr<WholeRows> WholeTable();
  // Retries a resident table's failed copy. Called after the store has served a batch, which
  // suggests that the copy may now succeed.
  void ResumeCopy() {
    if (resident_rows_ != nullptr) resident_rows_->ResumeCopy();
  }
  // Null unless the table is resident and writable.
  WritableRows* writable_rows() const { return writable_rows_.get(); }
  void CountLookups(int64_t lookups, int64_t misses);
  void CountUnknownIds(int64_t lookups, bool substituted);

  // The two halves of a prefetch. Announce returns whether any rows are to be fetched, and
  // FetchAnnouncedBlock whether any are left.
  bool Announce(const Lookup& lookup);
  bool FetchAnnouncedBlock();

  // Replaces a read-only table's store. No batch may be using the table. If all the cached rows had
  // to be dropped, returns their ids.
  HotRows Replace(StoreAdapter::Backing& backing,
                  const std::optional<std::vector<int64_t>>& changed_ids);

  // NotFound for the smallest of these unknown ids, if there are any and unknown ids are errors.
  absl::Status CheckUnknownIds(absl::Span<const IdPosition> unknown) const;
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
  // Writes for different tables may run concurrently, but resident tables need `batch` to
  // themselves.
  absl::Status StoreCommitted(TierBatch& batch);

  // Writes the changed records to the store.
  absl::Status SaveChanges();
  // Forgets all records in memory, changed or not.
  void Discard();
  // Forgets these records of a cached table, changed or not.
  void Discard(absl::Span<const int64_t> ids);

 private:
  TierTable::Options OptionsFor(int64_t budget) const;
  void FollowRowCount();

  CacheState& cache_;
  const std::shared_ptr<StoreAdapter> adapter_;
  CacheState::Charge charge_;
  const std::shared_ptr<TableSet> set_;
  const size_t index_;
  const Ref ref_ = std::make_shared<Access>();
  std::shared_ptr<ResidentRows> resident_rows_;  // Set if a read-only table could be resident.
  std::unique_ptr<WritableRows> writable_rows_;
  bool was_cached_ = false;
  std::unique_ptr<HostCache> host_cache_;
  StagedRows staged_rows_;
  std::optional<TierTable> tier_table_;
  std::vector<TierTable*> tiers_;
  std::atomic<int64_t> lookups_ = 0;
  std::atomic<int64_t> misses_ = 0;
  std::atomic<int64_t> unknown_ids_ = 0;
  std::atomic<int64_t> substitutes_ = 0;
  std::atomic<int64_t> steps_ = 0;

  std::vector<int64_t> pending_ids_;
  std::vector<int64_t> pending_addresses_;
  std::vector<std::byte> pending_records_;
  std::vector<RowRef> pending_write_;
  bool committed_ = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_
