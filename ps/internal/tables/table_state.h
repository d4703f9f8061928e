// The implementation of Table.

#ifndef LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_
#define LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "ps/internal/cache/batch.h"
#include "ps/internal/cache/host_cache.h"
#include "ps/internal/resident/resident_rows.h"
#include "ps/internal/resident/writable_rows.h"
#include "ps/internal/source.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/table.h"

namespace larder::ps {

class TableSet;

// Rows flow source -> host cache -> device tier, or source -> resident rows.
//
// A change on the host is all or nothing: its new records are first completed in a draft, and once
// that is committed it has happened. The set sees to it that it is stored before the next use.
class TableState final : public Table {
 public:
  // Takes over `charge`, which the cache has admitted. `index` is its place in the set.
  TableState(CacheState& cache, std::shared_ptr<Source> source, CacheState::Charge charge,
             std::shared_ptr<TableSet> set, size_t index);
  ~TableState() override;

  static TableState& Of(Table* table) { return *static_cast<TableState*>(table); }

  // Call one of them, once.
  absl::Status MakeResident();
  absl::Status MakeCached();

  const TableSchema& schema() const override { return source_->schema(); }
  bool resident() const override { return resident_rows_ != nullptr || writable_rows_ != nullptr; }
  TableStats stats() const override;
  absl::Status Modify(absl::Span<const int64_t> ids, Start start, Edit edit) override;
  absl::Status WriteBack() override;

  Source& source() const { return *source_; }
  TableSet& set() const { return *set_; }
  size_t index() const { return index_; }
  TierTable& tier_table() { return tier_table_; }
  const TierTable& tier_table() const { return tier_table_; }
  // Null unless the whole table is in the device's memory.
  const std::byte* resident_data() const;
  // After a batch that the store served: if a resident table's copy failed, it may now succeed.
  void ResumeCopy() {
    if (resident_rows_ != nullptr) resident_rows_->ResumeCopy();
  }
  // Null unless it is resident and writable.
  WritableRows* writable_rows() const { return writable_rows_.get(); }
  void CountLookups(int64_t lookups, int64_t misses);
  void CountUnknownIds(int64_t lookups, bool substituted);

  // Swaps a read-only table's backing, while no batch and no prefetch uses the table.
  void Replace(Source::Backing& backing, const std::optional<std::vector<int64_t>>& changed_ids);

  // FailedPrecondition if the store is read-only; OutOfRange outside a dense table.
  absl::Status CheckCanChange(absl::Span<const int64_t> ids) const;
  int64_t steps() const { return steps_; }

  // The rest is for whoever has the set to itself.

  void set_steps(int64_t steps) { steps_ = steps; }

  // Replaces the draft with zeros for these distinct ids. The records lie end to end.
  void BeginDraft(absl::Span<const int64_t> ids);
  absl::Span<const RowRef> draft() const { return draft_; }
  // Fills it with the current records.
  absl::Status ReadDraft(Batch& batch);
  void CommitDraft() { committed_ = !draft_.empty(); }
  absl::Status StoreCommitted(Batch& batch);

  // Writes the changed records to the store.
  absl::Status SaveChanges();
  // Forgets all records in memory, changed or not.
  void Discard();

 private:
  void FollowRowCount();

  CacheState& cache_;
  const std::shared_ptr<Source> source_;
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

  std::vector<int64_t> draft_ids_;
  std::vector<std::byte> draft_records_;
  std::vector<RowRef> draft_;
  bool committed_ = false;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_TABLE_STATE_H_
