// Divides a cache tier's budget among its tables, so that each byte goes to the row that is used
// most for its size.

#ifndef LARDER_PS_INTERNAL_CACHE_QUOTAS_H_
#define LARDER_PS_INTERNAL_CACHE_QUOTAS_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "ps/internal/cache/slot_index.h"

namespace larder::ps {

// How many rows, cached or missed, have each use count.
using UseHistogram = std::array<int64_t, SlotIndex::kMaxUses + 1>;

// What is known of one table's need for slots.
struct Demand {
  int64_t slot_cost = 1;  // In bytes.
  int64_t max_slots = 0;
  // Unset for a new table, which gets an even share.
  std::optional<UseHistogram> histogram;
};

// Returns a number of slots for each table. Together they cost at most `budget`.
std::vector<int64_t> DivideBudget(absl::Span<const Demand> demands, int64_t budget);

// The uses of the rows that would not be cached with these quotas.
int64_t UsesMissed(absl::Span<const Demand> demands, absl::Span<const int64_t> quotas);

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_QUOTAS_H_
