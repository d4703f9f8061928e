// Running one Lookups instruction.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_STAGE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_STAGE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "device/pooler.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/lookups/checked_lookup.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/executor/lookups/stage_share.h"
#include "flow/program/executor/machine.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// The rows [begin, end) of a batch of `total`.
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t total = 0;
};

// Serves one run at a time, keeping its memory for the next. What it refers to outlives it.
class LookupStage {
 public:
  static absl::StatusOr<LookupStage> Create(const Program& program, const Lookups& lookups,
                                            const Machine& machine);

  // Whether the bags are so many and so long that a table's hot rows are better kept in a core's
  // cache, by pooling table after table, than a tile's results are.
  bool IsHeavy(const Frame& frame) const;

  // Fails as CheckedLookup does, with the error of the first bad lookup.
  absl::Status Check(const Frame& frame, int64_t first_row);
  // After a run's failed check, tells the source of the table whose id was to blame.
  void CountRefusal() const;

  // These two follow a successful check.
  void Prefetch();
  // Fetches the rows, and pools those of the lookups that are not `postponed`, which may be empty.
  absl::Status Launch(const Frame& frame, const std::vector<bool>& postponed, Stream& stream);

  // After Launch, pools some rows' share of the postponed lookups into a frame for just those rows.
  // Threads may call it at once, each with its own `tasks` to work in.
  absl::Status PoolTile(const Frame& frame, const RowRange& tile,
                        const std::vector<bool>& postponed, std::vector<PoolTask>& tasks,
                        Stream& stream) const;

  // Follows the stream's synchronisation.
  void Release();

 private:
  LookupStage(const Program& program, const Lookups& lookups, const Machine& machine);

  absl::Status Hold(StageShare& share, const Frame& frame, Stream& stream);
  absl::Status AddTasks(const StageShare& share, const Frame& frame,
                        const std::vector<bool>& postponed);

  const Lookups* lookups_;
  const Machine* machine_;
  // The first device's comes last, so that the others work while it fetches its rows.
  std::vector<std::unique_ptr<StageShare>> shares_;
  Pooler pooler_;
  // An entry for each lookup.
  std::vector<RowSource*> sources_;
  std::vector<CheckedLookup> checked_;
  std::vector<absl::Status> statuses_;
  std::vector<RowRequest> requests_;
  std::vector<RowList> rows_;

  std::vector<PoolTask> tasks_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_STAGE_H_
