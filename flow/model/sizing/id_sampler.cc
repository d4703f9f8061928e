#include "flow/model/sizing/id_sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>

#include "base/numbers/hash.h"

namespace larder {
namespace {

double FractionOf(uint64_t hash) { return static_cast<double>(hash >> 11) * 0x1p-53; }

}  // namespace

// The phase keeps away from 0 and 1, so that rounding cannot move a rank to a neighbour's.
IdSampler::IdSampler(const TableReport& table, uint64_t seed)
    : dense_rows_(table.keyed ? 0 : table.rows),
      seed_(HashOf(seed, 0)),
      bits_(std::bit_width(std::max<uint64_t>(dense_rows_, 2) - 1)),
      phase_(std::lerp(0.001, 0.999, FractionOf(HashOf(seed, 1)))) {}

int64_t IdSampler::RowsAt(const TableReport& table, double rate) {
  return static_cast<int64_t>(std::ceil(rate * static_cast<double>(table.rows)));
}

// Each round is a bijection on numbers of `bits_` bits. Repeating the rounds until the result is a
// row again, which takes under two tries on average, makes a bijection on the rows.
uint64_t IdSampler::Permute(uint64_t row) const {
  const uint64_t mask = ~uint64_t{0} >> (64 - bits_);
  const int shift = (bits_ + 1) / 2;
  do {
    for (const uint64_t odd : {Mix(1) | 1, Mix(2) | 1, Mix(3) | 1}) {
      row = (row + seed_) * odd & mask;
      row ^= row >> shift;
    }
  } while (row >= dense_rows_);
  return row;
}

void IdSampler::Rank(const TableIds& lookup, RankedIds& ranked) const {
  ranked.table = lookup.table;
  ranked.ids.assign(lookup.ids.begin(), lookup.ids.end());
  if (lookup.padding_id.has_value()) std::erase(ranked.ids, *lookup.padding_id);
  ranked.renumbered = ranked.ids;
  ranked.ranks.resize(ranked.ids.size());
  for (size_t i = 0; i < ranked.ids.size(); ++i) {
    int64_t& id = ranked.renumbered[i];
    if (static_cast<uint64_t>(id) < dense_rows_) {
      id = static_cast<int64_t>(Permute(id));
      ranked.ranks[i] = (static_cast<double>(id) + phase_) / static_cast<double>(dense_rows_);
    } else {
      // A key, or an unknown id of a dense table, which is unknown to the miniature too.
      ranked.ranks[i] = FractionOf(HashOf(seed_, id));
    }
  }
}

}  // namespace larder
