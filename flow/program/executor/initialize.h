// The work that is done once when a program is loaded: reading the weights, computing the
// constants, preparing the kernels and planning the memory.

#ifndef LARDER_FLOW_PROGRAM_EXECUTOR_INITIALIZE_H_
#define LARDER_FLOW_PROGRAM_EXECUTOR_INITIALIZE_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "device/context.h"
#include "flow/program/executor/frame.h"
#include "flow/program/executor/interpreter.h"
#include "flow/program/executor/machine.h"
#include "flow/program/executor/weight_reader.h"
#include "flow/program/memory_plan.h"
#include "flow/program/program.pb.h"
#include "flow/program/tile_plan.h"

namespace larder::program {

// The read-only state that all runs of a program share.
struct Initialized {
  std::vector<larder::Buffer> constants;  // The weights and constants that runs read.
  Frame frame;                            // A frame in which `constants` are bound.
  std::vector<PreparedStep> steps;        // The instructions of the run section.
  std::vector<MemorySlot> slots;
  std::vector<MemorySlot> id_slots;  // The slots that a prefetch needs.
  // Two ways to run in tiles. In `pooling_tiles` each tile pools its own bags. In `later_tiles` the
  // whole batch is pooled before the tiles start.
  std::optional<TilePlan> pooling_tiles;
  std::optional<TilePlan> later_tiles;
};

// Reads the weights, runs the init section and prepares the run section's kernels. The program is
// verified and outlives the result.
absl::StatusOr<Initialized> Initialize(const Program& program, const Machine& machine,
                                       WeightReader read_weight);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_INITIALIZE_H_
