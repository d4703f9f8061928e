// The implementation of Table.

#ifndef LARDER_PS_INTERNAL_TABLE_STATE_H_
#define LARDER_PS_INTERNAL_TABLE_STATE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "ps/internal/batch.h"
#include "ps/internal/cache_state.h"
#include "ps/internal/gate.h"
#include "ps/internal/host_cache.h"
#include "ps/internal/resident_rows.h"
#include "ps/internal/source.h"
#include "ps/table.h"

namespace larder::ps {

// Rows flow source -> host cache -> device tier, or source -> resident rows.
//
// A change is all or nothing: its new records are first completed in `pending_`, and from then on
// it has happened. If storing them fails, whoever uses the table next must store them first.
class TableState final : public Table {
 public:
  // Takes over `charge`, which the cache has admitted.
  TableState(CacheState& cache, std::shared_ptr<Source> source, CacheState::Charge charge);
  ~TableState() override;

  static TableState& Of(Table* table) { return *static_cast<TableState*>(table); }

  // Call one of them, once.
  absl::Status MakeResident();
  absl::Status MakeCached();

  const TableSchema& schema() const override { return source_->schema(); }
  bool resident() const override { return resident_rows_ != nullptr; }
  TableStats stats() const override;
  absl::Status Modify(absl::Span<const int64_t> ids, Start start, Edit edit) override;
  absl::Status WriteBack() override;

  const Source& source() const { return *source_; }
  TierTable& tier_table() { return tier_table_; }
  // Null unless the whole table is in the device's memory.
  const std::byte* resident_data() const { return resident() ? resident_rows_->data() : nullptr; }
  void CountLookups(int64_t lookups, int64_t misses);

  // Around each use of a writable table's rows. Take several tables in the order of their
  // addresses.
  absl::Status BeginReading();
  void EndReading() { gate_.unlock_shared(); }

  Gate& gate() { return gate_; }
  // Forgets all cached and pending records. The caller holds the gate.
  void Discard();

 private:
  absl::Status StorePending();

  CacheState& cache_;
  const std::shared_ptr<Source> source_;
  const CacheState::Charge charge_;
  std::shared_ptr<ResidentRows> resident_rows_;
  std::optional<HostCache> host_cache_;
  TierTable tier_table_;
  std::atomic<int64_t> lookups_ = 0;
  std::atomic<int64_t> misses_ = 0;

  Gate gate_;  // Guards the rest.
  Batch write_batch_;
  std::vector<std::byte> records_;
  std::vector<RowRef> pending_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLE_STATE_H_
