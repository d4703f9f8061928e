// The tables that one call of RowCache::AddTables added. The set serialises changes to these tables
// against reads, so that a reader never sees part of an optimizer step.

#ifndef LARDER_PS_INTERNAL_TABLES_TABLE_SET_H_
#define LARDER_PS_INTERNAL_TABLES_TABLE_SET_H_

#include <cstddef>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/concurrency/reader_writer_lock.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/step_runner.h"
#include "ps/internal/tables/table_state.h"
#include "ps/optimizer.h"
#include "ps/table_gradients.h"

namespace larder::ps {

// One lock guards all the writable tables of the set, so they need no lock order.
//
// A failure of a store or the device may leave work unfinished: a committed pending write that is
// not yet stored, or an update that must be undone. After a restore, resident tables must be read
// again. To *settle* the set is to finish all such work. The next reader or writer settles the set
// first, and fails if it cannot. Thread-safe.
class TableSet {
 public:
  TableSet(CacheState& cache, size_t size);

  void Join(TableState& table);
  void Leave(TableState& table);

  // Settles the set and returns a shared lock, to be held during each use of the rows. Lock several
  // sets in the order of their addresses.
  absl::StatusOr<ReaderWriterLock::Guard> BeginReading();

  // Runs `work` while no one else uses the tables. FailedPrecondition if this thread is reading.
  absl::Status Exclusively(absl::FunctionRef<absl::Status()> work);
  // Like Exclusively, but settles the set first. Afterwards it tries to store the pending writes
  // that `work` committed.
  absl::Status Change(absl::FunctionRef<absl::Status(TierBatch&)> work);
  absl::Status Step(absl::Span<const TableGradients> gradients, const Optimizer& optimizer,
                    const GradientScale& scale = nullptr);

  // Writes all changed records to the stores. Call WriteBack and Discard from within Exclusively.
  absl::Status WriteBack();
  // Discards all records in memory, including changes that were not written back.
  void Discard();

 private:
  absl::Status Settle();

  CacheState& cache_;
  ReaderWriterLock lock_;
  bool settled_ = false;  // Guarded by `lock_`.
  // Guards the members below, so that a table can leave while others are read.
  std::mutex mutex_;
  std::vector<TableState*> tables_;  // Null where a table is read-only or has left.
  bool loaded_ = false;              // Whether the resident tables have been read.
  StepRunner step_runner_;
  TierBatch batch_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_TABLE_SET_H_
