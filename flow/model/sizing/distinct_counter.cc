#include "flow/model/sizing/distinct_counter.h"

#include <algorithm>

namespace larder {

void DistinctCounter::Add(const RankedIds& lookup) {
  for (const double rank : lookup.ranks) {
    if (rank >= limit_) continue;
    table_of_rank_.try_emplace(rank, lookup.table);
    while (table_of_rank_.size() > capacity_) {
      limit_ /= 2;
      absl::erase_if(table_of_rank_, [&](const auto& entry) { return entry.first >= limit_; });
    }
  }
}

std::vector<double> DistinctCounter::CountsAt(double rate) const {
  const double weight = std::max(rate / limit_, 1.0);
  std::vector<double> counts(tables_);
  for (const auto& [rank, table] : table_of_rank_) {
    if (rank < rate) counts[table] += weight;
  }
  return counts;
}

}  // namespace larder
