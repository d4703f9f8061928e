// Applies one optimizer step to many tables atomically: either every table changes or none does.
// Rows that are not updated in place go through a *pending write*, a host buffer whose contents
// take effect only when the write is committed (see TableState).
//
// 1. Each table's gradients are summed by id. The gradients of unknown ids may go to a substitute
//    row (see StoreAdapter::redirection).
// 2. Tables that the device's kernel cannot update read their rows and optimizer state into a
//    pending write. These are the float16 tables, or all tables if the device only holds rows.
// 3. The other tables' rows are updated in place. Rows that are not cached are
//    updated in scratch space, and copied from there into a pending write. If this fails, the
//    update is undone.
// 4. From here on, nothing can fail. The rows that were read in step 2 are updated on the host, and
//    all pending writes are committed.

#ifndef LARDER_PS_INTERNAL_TABLES_STEP_RUNNER_H_
#define LARDER_PS_INTERNAL_TABLES_STEP_RUNNER_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_kernels.h"
#include "device/updater.h"
#include "ps/internal/cache/tier_batch.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/table_state.h"
#include "ps/internal/update/gradient_sums.h"
#include "ps/optimizer.h"
#include "ps/table_gradients.h"

namespace larder::ps {

// Not thread-safe. Nothing else may use the tables during a call.
class StepRunner {
 public:
  explicit StepRunner(CacheState& cache);

  // The tables that `gradients` names must be writable and settled (see TableSet), and their
  // optimizer state must fit `optimizer`.
  absl::Status Step(absl::Span<TableState* const> tables,
                    absl::Span<const TableGradients> gradients, const Optimizer& optimizer,
                    const GradientScale& scale);

  // Undoes what a failed step has left half done. It must succeed before the rows are used again.
  absl::Status Settle();
  // Releases a failed step's rows without undoing its changes. Use it in place of Settle when the
  // rows are about to be discarded.
  void Abandon();

 private:
  // One table's part of a step.
  struct TableStep {
    TableState* table = nullptr;
    std::vector<const TableGradients*> gradients;
    // Copies of `gradients` in which the substitute row's id replaces each unknown id. Used only if
    // the table redirects unknown ids.
    std::vector<TableGradients> redirected;
    std::vector<int64_t> redirected_ids;
    GradientSums sums;
    UpdateRule rule;
    bool in_place = false;
    std::vector<int64_t> addresses;  // The address of each id's row, if `in_place`.
  };

  absl::Status Redirect(TableStep& step, int64_t substitute_id);
  static absl::Status Prepare(TableStep& step);
  void Scale(const GradientScale& scale);
  static void Commit(TableStep& step);
  absl::Status UpdateInPlace();
  absl::Status CopyScratchToPendingWrite(size_t outcome);

  CacheState& cache_;
  const TierMemory memory_;
  std::vector<TableStep> table_steps_;  // By table.
  std::vector<TableStep*> active_;
  std::vector<TableStep*> cached_;  // The cached tables, in the order of `batch_.outcomes()`.
  std::vector<TierBatch::Request> requests_;
  std::vector<UpdateTask> tasks_;
  Updater updater_;
  bool needs_undo_ = false;
  TierBatch batch_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_STEP_RUNNER_H_
