// Defines the hit rate that the stats report, the server's metrics and the jobs' progress show. The
// function keeps no state, is thread-safe and cannot fail.

#ifndef LARDER_FLOW_MODEL_HIT_RATE_H_
#define LARDER_FLOW_MODEL_HIT_RATE_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "flow/model/model.h"

namespace larder {

// The share of the tables' lookups that a cache tier or a resident table served, from 0 to 1, or
// nullopt if there were no lookups. A row that a prefetch read from the store is a miss of the
// batch that uses the row, so prefetching does not raise the rate.
inline std::optional<double> HitRateOf(absl::Span<const TableReport> tables) {
  int64_t lookups = 0;
  int64_t hits = 0;
  for (const TableReport& table : tables) {
    lookups += table.lookups;
    hits += table.device_hits + table.host_hits;
  }
  if (lookups == 0) return std::nullopt;
  return static_cast<double>(hits) / static_cast<double>(lookups);
}

}  // namespace larder

#endif  // LARDER_FLOW_MODEL_HIT_RATE_H_
