// An optimizer step over many tables, taken wholly or not at all.
//
//   1. Each table's gradients are added up by id. See Source::redirection about unknown ids.
//   2. Tables that the device's kernel cannot update (float16 ones, or all if it does not compute)
//      read their records into a draft on the host.
//   3. The other tables' rows are pinned, and updated where they lie. Those that found no slot lie
//      in scratch space, and go from there into a draft. If this fails, the update is undone.
//   4. Nothing can fail any more: the drafts of 2 are updated, and all drafts are committed.

#ifndef LARDER_PS_INTERNAL_TABLES_STEPPER_H_
#define LARDER_PS_INTERNAL_TABLES_STEPPER_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "device/row_kernels.h"
#include "ps/internal/cache/batch.h"
#include "ps/internal/tables/cache_state.h"
#include "ps/internal/tables/table_state.h"
#include "ps/internal/update/device_update.h"
#include "ps/internal/update/gradient_sums.h"
#include "ps/optimizer.h"
#include "ps/table_gradients.h"

namespace larder::ps {

// Not thread-safe, and nothing else may use the tables meanwhile.
class Stepper {
 public:
  explicit Stepper(CacheState& cache);

  // The optimizer fits the tables that `gradients` names, which are settled and can be changed.
  absl::Status Step(absl::Span<TableState* const> tables,
                    absl::Span<const TableGradients> gradients, const Optimizer& optimizer);

  // Undoes what a failed step has left half done. It must succeed before the rows are used again.
  absl::Status Settle();
  // In place of that, for rows that are about to be dropped.
  void Abandon();

 private:
  // One table's part of a step.
  struct Share {
    TableState* table = nullptr;
    std::vector<const TableGradients*> gradients;
    // Copies in which unknown ids have become the named row's, if the table redirects them.
    std::vector<TableGradients> redirected;
    std::vector<int64_t> redirected_ids;
    GradientSums sums;
    UpdateRule rule;
    bool in_place = false;
    std::vector<int64_t> addresses;  // If in place.
  };

  absl::Status Redirect(Share& share, int64_t named_id);
  static absl::Status Prepare(Share& share);
  static void Commit(Share& share);
  absl::Status UpdateInPlace();
  absl::Status DraftRowsInScratch();

  CacheState& cache_;
  const Memory memory_;
  std::vector<Share> shares_;  // By table.
  std::vector<Share*> active_;
  std::vector<Share*> cached_;  // One for each part of the batch.
  std::vector<Request> requests_;
  std::vector<UpdateTask> tasks_;
  DeviceUpdate device_update_;
  bool pinned_ = false;
  bool needs_undo_ = false;
  Batch batch_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_TABLES_STEPPER_H_
