// Decides where a row-wise program is cut into segments, and how many input rows a tile has (see
// tile_plan.h). Every decision minimises the bytes that pass between a core's cache and the rest of
// the memory. Small tiles keep their values in the cache, and large tiles read the weights less
// often.

#ifndef LARDER_FLOW_PROGRAM_TILE_SIZES_H_
#define LARDER_FLOW_PROGRAM_TILE_SIZES_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace larder::program {

// The demands of some consecutive steps on the memory, in bytes.
struct StepLoad {
  // Appends later steps.
  StepLoad& operator+=(const StepLoad& later) {
    if (steps == 0) handed_in = later.handed_in;
    steps += later.steps;
    weights += later.weights;
    traffic += later.traffic;
    held = std::max(held, later.held);
    return *this;
  }

  int steps = 0;
  // What the steps read for each tile, however many rows the tile has.
  double weights = 0;
  // The remaining fields count one input row. They are what the steps read and write, the most that
  // is in use at any one step, and what earlier steps leave for these and later steps. The last is
  // infinite if a segment cannot start at the first of these steps.
  double traffic = 0;
  double held = 0;
  double handed_in = 0;
};

// Given the load of each step, returns the first step of each segment and then the number of steps.
std::vector<int> ChooseSegments(absl::Span<const StepLoad> steps);

// The number of rows in each band of a batch, or in each tile of a segment. If the result is
// `rows`, then the rows are not divided, and each kernel may divide its own work among the threads.
int64_t ChooseBandRows(absl::Span<const StepLoad> segments, int64_t rows, int64_t threads);
int64_t ChooseTileRows(const StepLoad& segment, int64_t rows, int64_t threads);

}  // namespace larder::program

#endif  // LARDER_FLOW_PROGRAM_TILE_SIZES_H_
