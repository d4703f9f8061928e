// Spatial sampling of one table's ids. Each id has a fixed pseudo-random rank in [0, 1), and the
// sample at a rate holds every lookup of the ids whose rank is below that rate. An id is therefore
// reused in the sample exactly as it is in the whole trace, and samples at lower rates are subsets
// of those at higher rates.

#ifndef LARDER_FLOW_MODEL_SIZING_ID_SAMPLER_H_
#define LARDER_FLOW_MODEL_SIZING_ID_SAMPLER_H_

#include <cstdint>
#include <vector>

#include "flow/model/model.h"

namespace larder {

// The ids of one lookup, without padding. The vectors have an entry for each id.
struct RankedIds {
  int table = 0;
  std::vector<int64_t> ids;
  std::vector<double> ranks;
  // The id's row in a miniature of the table. A dense table's rows are renumbered in the order of
  // their ranks, so that the sample at any rate is the first IdSampler::RowsAt(rate) rows.
  std::vector<int64_t> renumbered;
};

// Thread-safe.
class IdSampler {
 public:
  // Tables need different seeds, or else they would all sample the same ids.
  IdSampler(const TableReport& table, uint64_t seed);

  // The number of rows of the table's miniature.
  static int64_t RowsAt(const TableReport& table, double rate);

  // Overwrites `ranked`, and reuses its memory.
  void Rank(const TableIds& lookup, RankedIds& ranked) const;

 private:
  uint64_t Permute(uint64_t row) const;

  uint64_t dense_rows_;  // 0 for a keyed table.
  uint64_t seed_;
  int bits_;  // Enough for any row number.
  // A dense table's ranks are evenly spaced, and start at this fraction of the spacing. It gives
  // the rows of a table with fewer than 1 / rate rows a fair chance to be sampled.
  double phase_;
};

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_SIZING_ID_SAMPLER_H_
