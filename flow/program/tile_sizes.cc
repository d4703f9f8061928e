#include "flow/program/tile_sizes.h"

#include <cmath>
#include <limits>

#include "base/numbers/rounding.h"

namespace larder::program {
namespace {

// A tile's values should leave room in a second-level cache for the weights that stream by.
constexpr double kCachedBytes = 512 << 10;
// With this many rows, arithmetic hides the time that weights take to come from main memory.
constexpr double kTallRows = 192;
// The most memory that a thread takes in order to have tall tiles.
constexpr double kMostBytes = 16 << 20;
// A smaller tile is not worth handing to another core.
constexpr double kFewestBytes = 8 << 10;
// Starting a step takes about as long as moving this many bytes.
constexpr double kStepBytes = 16 << 10;
// This bounds the time that choosing the segments takes.
constexpr int kMostSegmentSteps = 512;
// Each segment keeps a table of all the program's buffers, so a longer program stays in one piece.
constexpr int kMostStepsToCut = 2048;

// How many rows of `row_bytes` fit in `bytes`, but at least 1.
double RowsIn(double bytes, double row_bytes) {
  return std::max(std::floor(bytes / std::max(row_bytes, 1.0)), 1.0);
}

// The bytes that move for each row, in tiles of `rows`.
double CostOf(const StepLoad& load, double rows) {
  const bool spills = rows * load.held > kCachedBytes;
  return (load.weights + load.steps * kStepBytes) / std::min(rows, kTallRows) +
         (spills ? load.traffic : 0);
}

// The better of the largest tile that fits the cache and a tall tile.
double BestRowsOf(const StepLoad& load) {
  const double cached = RowsIn(kCachedBytes, load.held);
  const double tall = std::min(kTallRows, RowsIn(kMostBytes, load.held));
  return CostOf(load, tall) < CostOf(load, cached) ? tall : cached;
}

int64_t Divide(const StepLoad& load, double most_rows, int64_t rows, int64_t threads) {
  int64_t parts = CeilDiv(rows, static_cast<int64_t>(most_rows));
  if (threads == 1) return CeilDiv(rows, parts);
  // Threads that divide the rows each read all the weights. Threads that divide each kernel's work
  // share out the weights, but pass about half of the values to one another.
  const double shared_out = load.weights - load.weights / static_cast<double>(threads);
  if (shared_out > static_cast<double>(rows) * load.traffic / 2) return rows;
  const int64_t most_parts = rows / static_cast<int64_t>(RowsIn(kFewestBytes, load.held));
  if (threads > 2 * most_parts) return rows;  // Most threads would have no part.
  return CeilDiv(rows, std::min(CeilDiv(parts, threads) * threads, most_parts));
}

}  // namespace

std::vector<int> ChooseSegments(absl::Span<const StepLoad> steps) {
  // For each position, the least cost of the steps before it, and where their last segment starts.
  const int count = static_cast<int>(steps.size());
  if (count > kMostStepsToCut) return {0, count};
  std::vector<double> costs(count + 1, std::numeric_limits<double>::infinity());
  std::vector<int> starts(count + 1, 0);
  costs[0] = 0;
  for (int begin = 0; begin < count; ++begin) {
    // What a segment hands to the next one is written and then read.
    const double before = begin == 0 ? 0 : costs[begin] + 2 * steps[begin].handed_in;
    const int last_end = begin == 0 ? count : std::min(count, begin + kMostSegmentSteps);
    StepLoad segment;
    for (int end = begin + 1; end <= last_end; ++end) {
      segment += steps[end - 1];
      const double cost = before + CostOf(segment, BestRowsOf(segment));
      if (cost >= costs[end]) continue;
      costs[end] = cost;
      starts[end] = begin;
    }
  }
  std::vector<int> bounds = {count};
  do {
    bounds.push_back(starts[bounds.back()]);
  } while (bounds.back() > 0);
  std::ranges::reverse(bounds);
  return bounds;
}

int64_t ChooseBandRows(absl::Span<const StepLoad> segments, int64_t rows, int64_t threads) {
  StepLoad all;
  double fewest = std::numeric_limits<double>::infinity();
  double most = 1;
  double handed = 0;
  for (const StepLoad& segment : segments) {
    all += segment;
    fewest = std::min(fewest, BestRowsOf(segment));
    most = std::max(most, BestRowsOf(segment));
    if (&segment != &segments.front()) handed = std::max(handed, segment.handed_in);
  }
  most = std::min({most, kTallRows, RowsIn(kMostBytes, handed)});
  return Divide(all, std::max(fewest, most), rows, threads);
}

int64_t ChooseTileRows(const StepLoad& segment, int64_t rows, int64_t threads) {
  return Divide(segment, BestRowsOf(segment), rows, threads);
}

}  // namespace larder::program
