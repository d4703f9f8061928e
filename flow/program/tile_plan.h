// Plans tiled execution on the CPU. The last steps of a row-wise program run on a few input rows at
// a time, so that intermediate values stay in one core's cache.
//
// Steps with much data for each row want few rows at a time, and steps with large weights want
// many. The steps are therefore cut into segments, and the batch is divided twice. It is divided
// into bands, each of which goes through all the segments. Each segment divides a band into tiles
// of its own size, each of which goes through all that segment's steps.

#ifndef LARDER_FLOW_PROGRAM_TILE_PLAN_H_
#define LARDER_FLOW_PROGRAM_TILE_PLAN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "flow/program/memory_plan.h"
#include "flow/program/program.pb.h"
#include "flow/program/tile_sizes.h"

namespace larder::program {

// The buffers of a part, which is a band of a batch or a tile of a band.
struct PartBuffers {
  // Buffers that belong to the whole. A part sees only its own rows of a divided buffer, and all of
  // an undivided buffer.
  std::vector<int> divided;
  std::vector<int> undivided;
  // The part's own scratch buffers.
  std::vector<MemorySlot> slots;
};

struct Segment {
  int first_step = 0;
  int end_step = 0;
  // For each lookup of the last stage, whether a tile starts by pooling its own bags. Empty if it
  // pools none.
  std::vector<bool> pools;
  PartBuffers tile;
};

struct TilePlan {
  int first_step() const { return segments.front().first_step; }

  uint32_t rows = 0;  // The index of the size that counts the input rows.
  // For each lookup of the last stage, whether one of the segments pools it.
  std::vector<bool> pooled_in_tiles;
  std::vector<MemorySlot> batch_slots;
  PartBuffers band;
  std::vector<Segment> segments;  // At least one.

  // Whether each size depends on the number of rows.
  std::vector<bool> varies;
  // The lifetimes of the buffers that bands and tiles own. That of a pooled buffer starts at the
  // first step that uses the buffer.
  std::vector<Lifetime> lifetimes;
  // The sizes on which the loads of the segments depend.
  std::vector<uint32_t> measured_sizes;
};

// For a verified program. Empty if the program is not row-wise, or if a buffer that bands would
// share cannot be divided among them.
std::optional<TilePlan> PlanTiles(const Program& program, bool pool_in_tiles);

// The load of each segment. `row_sizes` are the program's sizes for a batch of one row.
std::vector<StepLoad> MeasureSegments(const Program& program, const TilePlan& plan,
                                      absl::Span<const int64_t> row_sizes);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TILE_PLAN_H_
