// Tables that were added together, and change together.

#ifndef LARDER_PS_INTERNAL_TABLES_TABLE_SET_H_
#define LARDER_PS_INTERNAL_TABLES_TABLE_SET_H_

#include <cstddef>
#include <mutex>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/reader_writer_lock.h"
#include "ps/internal/cache/batch.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/stepper.h"
#include "ps/internal/tables/table_state.h"
#include "ps/optimizer.h"
#include "ps/table_gradients.h"

namespace larder::ps {

// One lock guards all the writable tables, so there is no order to take them in.
//
// A change may leave work behind when a store or the device fails: a committed draft to store, an
// update to undo. So does a restore, after which resident tables must be read again. Whoever comes
// next settles all that first, or fails. Thread-safe.
class TableSet {
 public:
  TableSet(CacheState& cache, size_t size);

  void Join(TableState& table);
  void Leave(TableState& table);

  // Hold the result during each use of the rows. Take several sets in the order of their addresses.
  absl::StatusOr<ReaderWriterLock::Guard> BeginReading();

  // Runs `work` while no one else uses the tables. FailedPrecondition if this thread is reading.
  absl::Status Exclusively(absl::FunctionRef<absl::Status()> work);
  // The same, on settled tables. Afterwards it tries to store the drafts that `work` committed.
  absl::Status Change(absl::FunctionRef<absl::Status(Batch&)> work);
  absl::Status Step(absl::Span<const TableGradients> gradients, const Optimizer& optimizer);

  // These two are called from within Exclusively.
  absl::Status WriteBack();
  // Forgets all changes that the stores do not have, and all that was read from them.
  void Discard();

 private:
  absl::Status Settle();

  CacheState& cache_;
  ReaderWriterLock lock_;
  bool settled_ = false;  // Guarded by `lock_`.
  std::mutex mutex_;      // Guards the rest, so that a table can leave while others are read.
  std::vector<TableState*> tables_;  // Null where one is read-only or has left.
  bool loaded_ = false;              // Whether the resident ones have been read.
  Stepper stepper_;
  Batch batch_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_TABLE_SET_H_
