// The part of a program that runs once.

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

// What all runs of a program share, and none changes.
struct Initialized {
  std::vector<larder::Buffer> constants;  // Those that runs read.
  Frame frame;                            // With those bound.
  std::vector<Step> steps;                // Of the run section.
  std::vector<Slot> slots;
  std::vector<Slot> id_slots;  // For a prefetch.
  // Tiles may pool their own rows, or follow the pooling of the whole batch.
  std::optional<TilePlan> pooling_tiles;
  std::optional<TilePlan> later_tiles;
};

// Reads the weights, runs the init section and prepares the run section's kernels. The program is
// verified and outlives the result.
absl::StatusOr<Initialized> Initialize(const Program& program, const Machine& machine,
                                       WeightReader read_weight);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_EXECUTOR_INITIALIZE_H_
