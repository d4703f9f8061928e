// Plans tiled execution on the CPU. The last instructions of a row-wise program run on a few input
// rows at a time, called a tile, so that intermediate values stay in one core's cache.

#ifndef LARDER_FLOW_PROGRAM_TILE_PLAN_H_
#define LARDER_FLOW_PROGRAM_TILE_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "flow/program/memory_plan.h"
#include "flow/program/program.pb.h"

namespace larder::program {

struct TilePlan {
  uint32_t rows = 0;  // The index of the size that counts the input rows.
  int first_step = 0;
  // For each lookup of the last stage, whether each tile pools its own bags.
  std::vector<bool> pooled_in_tiles;

  // The buffers that hold the whole batch and that tiles use. A tile sees only its own rows of a
  // divided buffer, and all of an undivided buffer.
  std::vector<int> divided;
  std::vector<int> undivided;

  std::vector<MemorySlot> batch_slots;
  std::vector<MemorySlot> tile_slots;
};

// For a verified program and its memory plan. Empty if the program is not row-wise, or if a buffer
// that tiles would share cannot be divided among them.
std::optional<TilePlan> PlanTiles(const Program& program, const std::vector<MemorySlot>& slots,
                                  bool pool_in_tiles);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TILE_PLAN_H_
