// Runs the row-wise last part of a program in bands and tiles (see tile_plan.h). Each thread takes
// one band at a time through all the segments. If the batch is a single band, the threads share out
// each segment's tiles instead.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/types/span.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/initialize.h"
#include "flow/program/executor/lookups/lookup_stage.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/run_control.h"
#include "flow/program/executor/scratch_buffers.h"
#include "flow/program/program.pb.h"
#include "flow/program/tile_plan.h"
#include "flow/program/tile_sizes.h"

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

  // Returns the number of rows in a band, or 0 if the batch is better run whole. Bands and tiles
  // depend only on the frame's sizes and on the number of threads, which keeps results repeatable.
  int64_t BandRowsFor(const Frame& batch);

  // The scratch memory of the batch and of all threads. `band_rows` is as for Run.
  absl::StatusOr<int64_t> ScratchBytes(const Frame& batch, int64_t band_rows);

  // `band_rows` is the latest result of BandRowsFor, and the steps before the tiles must have run
  // on `batch`. `stage` is the program's last lookup stage, which still holds its rows, or null if
  // the program has no lookups. If several bands or tiles fail, returns the error of the earliest.
  absl::Status Run(const Frame& batch, int64_t band_rows, const LookupStage* stage,
                   const RunControl& control);

 private:
  class Part;
  struct Worker;
  struct Job;
  using Workers = absl::Span<const std::unique_ptr<Worker>>;

  absl::Status AddWorker();
  void UpdateLoads(const Frame& batch);
  absl::Status ForEachPart(const Job& job, Workers workers, int64_t rows, int64_t part_rows,
                           absl::FunctionRef<absl::Status(Workers, const RowRange&)> run) const;
  absl::Status RunBand(const Job& job, Workers workers, const RowRange& band) const;
  absl::Status RunTile(const Job& job, Worker& worker, size_t segment, const Frame& band,
                       int64_t band_start, const RowRange& tile) const;

  const Program& program_;
  const Machine& machine_;
  const Initialized& initialized_;
  const TilePlan& plan_;
  ScratchBuffers batch_scratch_;
  std::vector<std::unique_ptr<Worker>> workers_;
  // The load of each segment, and the sizes for one row from which the loads were measured.
  std::vector<StepLoad> loads_;
  std::vector<int64_t> loads_sizes_;
  // Working space.
  std::vector<int64_t> row_sizes_;
  Frame part_frame_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_TILE_RUNNER_H_
