// Runs the row-wise last part of a program in tiles of a few input rows (see tile_plan.h). Each
// thread takes one tile at a time through all the steps of that part.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/initialize.h"
#include "flow/program/executor/lookups/lookup_stage.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/run_control.h"
#include "flow/program/executor/scratch_buffers.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Serves one run at a time. The constructor's arguments must outlive the runner.
class TileRunner {
 public:
  TileRunner(const Program& program, const Machine& machine, const Initialized& initialized,
             const TilePlan& plan);
  ~TileRunner();

  const TilePlan& plan() const { return plan_; }

  // Gives memory to the scratch buffers that hold the whole batch, as ScratchBuffers::Bind does.
  absl::Status BindScratch(Frame& batch, size_t untouched) {
    return batch_scratch_.Bind(batch, untouched);
  }

  // Returns the number of rows in a tile, or 0 if the batch is better run whole. The choice depends
  // only on the frame's sizes and on the number of threads, which keeps the results repeatable.
  absl::StatusOr<int64_t> ChooseTileRows(const Frame& batch);

  // The steps before the tiles must have run on `batch`. `stage` is the program's last lookup
  // stage, which still holds its rows, or null if the program has no lookups. If tiles fail,
  // returns the error of the earliest tile.
  absl::Status Run(const Frame& batch, int64_t tile_rows, const LookupStage* stage,
                   const RunControl& control);

 private:
  struct Worker;

  absl::Status AddWorkers(int64_t count);
  void Resize(Worker& worker, const Frame& batch, int64_t rows) const;
  absl::Status RunTile(Worker& worker, const Frame& batch, const RowRange& tile,
                       const LookupStage* stage) const;

  const Program& program_;
  const Machine& machine_;
  const Initialized& initialized_;
  const TilePlan& plan_;
  ScratchBuffers batch_scratch_;
  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_
