// How the end of a program runs on a few rows at a time, whose values then stay in a core's cache.

#ifndef LARDER_FLOW_PROGRAM_TILE_PLAN_H_
#define LARDER_FLOW_PROGRAM_TILE_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "flow/program/memory_plan.h"
#include "flow/program/program.pb.h"

namespace larder::program {

struct TilePlan {
  uint32_t rows = 0;  // The symbol that counts them.
  int first_step = 0;
  // By position in the last stage: the lookups whose pooling is left to the tiles.
  std::vector<bool> pooled_in_tiles;

  // Buffers that hold the whole batch: each tile sees its own rows of some, and all of the others.
  std::vector<int> divided;
  std::vector<int> undivided;

  std::vector<Slot> batch_slots;
  std::vector<Slot> tile_slots;
};

// For a verified program and its memory plan. Empty if the program is not row-wise, or if a buffer
// that tiles would share cannot be divided among them.
std::optional<TilePlan> PlanTiles(const Program& program, const std::vector<Slot>& slots,
                                  bool pool_in_tiles);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TILE_PLAN_H_
