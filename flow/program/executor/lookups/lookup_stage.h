// Executes one Lookups instruction, which is a stage of lookups whose rows are fetched together.
// The stage checks the ids, gets the rows from the devices that hold the tables, and pools the rows
// into the output buffers.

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
#include "flow/program/executor/lookups/lookup_shard.h"
#include "flow/program/executor/lookups/row_source.h"
#include "flow/program/executor/machine.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// The rows [begin, end) of a batch of `total`.
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;
  int64_t total = 0;
};

// Serves one run at a time, and reuses its memory in the next run. The arguments of Create must
// outlive the stage.
class LookupStage {
 public:
  static absl::StatusOr<LookupStage> Create(const Program& program, const Lookups& lookups,
                                            const Machine& machine);

  // Whether most lookups have many ids in long bags. It is then faster to pool the whole batch
  // table by table, which keeps a table's hot rows in a core's cache, than to pool tile by tile,
  // which keeps a tile's results there.
  bool IsHeavy(const Frame& frame) const;

  // The most working memory that the frame's ids can take, whether or not their tables are cached.
  int64_t ScratchBytes(const Frame& frame) const;

  // Checks every lookup. Returns CheckedLookup's error for the first bad lookup.
  absl::Status Check(const Frame& frame, int64_t first_row);
  // After a run's check has failed on an id that is out of range, tells that table's row source,
  // which counts such errors.
  void CountRefusal() const;
  // The ids of each lookup, after a successful check.
  absl::Span<const RowRequest> requests() const { return requests_; }

  // Prefetch and Launch may be called only after a successful check.
  void Prefetch();
  // Fetches the rows of all lookups, and pools the lookups that are not marked in `postponed`. An
  // empty `postponed` marks none.
  absl::Status Launch(const Frame& frame, const std::vector<bool>& postponed, Stream& stream);

  // After Launch, pools the postponed lookups for the input rows of `tile`, into a frame that holds
  // just those rows. Threads may call this concurrently, each with its own `tasks` as working
  // space.
  absl::Status PoolTile(const Frame& frame, const RowRange& tile,
                        const std::vector<bool>& postponed, std::vector<PoolTask>& tasks,
                        Stream& stream) const;

  // Releases the held rows. Call this after the stream has been synchronised.
  void Release();

 private:
  LookupStage(const Program& program, const Lookups& lookups, const Machine& machine);

  absl::Status Hold(LookupShard& shard, const Frame& frame, Stream& stream);
  absl::Status AddTasks(const LookupShard& shard, const Frame& frame,
                        const std::vector<bool>& postponed);

  const Lookups* lookups_;
  const Machine* machine_;
  // A shard for each device that holds tables of this stage. The first device's shard comes last,
  // so that the other devices work while the first fetches its rows.
  std::vector<std::unique_ptr<LookupShard>> shards_;
  Pooler pooler_;
  // Each of these vectors has an entry for each lookup.
  std::vector<RowSource*> sources_;
  std::vector<CheckedLookup> checked_;
  std::vector<absl::Status> statuses_;
  std::vector<RowRequest> requests_;
  std::vector<RowList> rows_;

  std::vector<PoolTask> tasks_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_LOOKUPS_LOOKUP_STAGE_H_
