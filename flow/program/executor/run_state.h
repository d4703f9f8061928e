// The mutable state of one run of a program: its frame, scratch memory, streams and lookup stages.
// An Executable keeps a pool of these, one for each concurrent call.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_RUN_STATE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_RUN_STATE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/memory/memory_budget.h"
#include "device/tensor.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/initialize.h"
#include "flow/program/executor/input_binder.h"
#include "flow/program/executor/interpreter.h"
#include "flow/program/executor/lookups/lookup_stage.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/memory_need.h"
#include "flow/program/executor/run_control.h"
#include "flow/program/executor/scratch_buffers.h"
#include "flow/program/executor/tile_runner.h"
#include "flow/program/program.pb.h"

namespace larder::program {

// Serves one call at a time and reuses its memory, so that later runs allocate only their outputs.
// No work is left queued when a call returns. The arguments of Create must outlive this object.
class RunState {
 public:
  // `claim` is on the machine's budget.
  static absl::StatusOr<std::unique_ptr<RunState>> Create(const Program& program,
                                                          const Machine& machine,
                                                          const Initialized& initialized,
                                                          MemoryClaim claim);

  // Binds the inputs, which must outlive the run, and allocates nothing for them yet.
  absl::StatusOr<MemoryNeed> Prepare(absl::Span<const Tensor> inputs);
  // After Prepare, extends the state's claim to what it will hold, if the budget has room now.
  bool TryClaim();
  // After Prepare and TryClaim.
  absl::StatusOr<std::vector<Tensor>> Run(const RunControl& control);

  int64_t claimed_bytes() const { return claim_.bytes(); }

  // Runs only the id section (see program.proto), with memory for that section alone, and asks the
  // row sources to prefetch the rows of the first lookup stage. Does nothing if the budget has no
  // room for that.
  absl::Status Prefetch(absl::Span<const Tensor> inputs);

 private:
  RunState(const Program& program, const Machine& machine, const Initialized& initialized,
           Interpreter interpreter);

  struct Tiling {
    TileRunner* runner = nullptr;  // Null if the batch runs whole.
    int64_t rows = 0;              // In each band.
  };

  // Positions in the program's buffers and tables.
  struct TableBuffer {
    int buffer = 0;
    int table = 0;
  };

  Tiling ChooseTiling();
  absl::Status BindInputs(absl::Span<const Tensor> inputs);
  absl::Status BindTables();
  absl::Status Measure();
  absl::StatusOr<std::vector<Tensor>> AllocateMemory();
  absl::Status Execute(const RunControl& control);

  const Program& program_;
  const Machine& machine_;
  const Initialized& initialized_;
  // This precedes the memory that it stands for, and so is released after that memory.
  MemoryClaim claim_;
  // The largest need so far for each way to run, since each way keeps memory of its own: whole,
  // with `pooling_tiles_`, and with `later_tiles_`.
  std::array<int64_t, 3> largest_needs_ = {};
  // The sizes that `tiling_` and `need_` are for, or empty.
  std::vector<int64_t> measured_sizes_;
  Tiling tiling_;
  MemoryNeed need_;
  Frame frame_;
  InputBinder input_binder_{program_};
  std::vector<int> output_buffers_;
  ScratchBuffers scratch_;
  ScratchBuffers id_scratch_;
  std::optional<TileRunner> pooling_tiles_;
  std::optional<TileRunner> later_tiles_;
  std::vector<LookupStage> stages_;
  std::vector<TableBuffer> table_buffers_;
  Interpreter interpreter_;
};

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_RUN_STATE_H_
