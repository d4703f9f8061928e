// Running the row-wise end of a program in tiles. Each thread takes a tile through all the steps.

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
#include "flow/program/executor/scratch.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Serves one run at a time. What it refers to outlives it.
class TileRunner {
 public:
  TileRunner(const Program& program, const Machine& machine, const Initialized& initialized,
             const TilePlan& plan);
  ~TileRunner();

  const TilePlan& plan() const { return plan_; }

  // Gives memory to the scratch buffers that hold the whole batch, as Scratch::Bind does.
  absl::Status BindScratch(Frame& batch, size_t untouched) {
    return batch_scratch_.Bind(batch, untouched);
  }

  // The rows in a tile, or 0 if the batch is better run whole. It depends only on the frame's sizes
  // and on the number of threads, so results do too.
  absl::StatusOr<int64_t> ChooseTileRows(const Frame& batch);

  // The steps before the tiles have run on `batch`. `stage` is the last, if there is one, and holds
  // its rows. Returns the failure of the earliest tile.
  absl::Status Run(const Frame& batch, int64_t tile_rows, const LookupStage* stage);

 private:
  struct Lane;

  absl::Status AddLanes(int64_t count);
  void Resize(Lane& lane, const Frame& batch, int64_t rows) const;
  absl::Status RunTile(Lane& lane, const Frame& batch, const RowRange& tile,
                       const LookupStage* stage) const;

  const Program& program_;
  const Machine& machine_;
  const Initialized& initialized_;
  const TilePlan& plan_;
  Scratch batch_scratch_;
  std::vector<std::unique_ptr<Lane>> lanes_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_
