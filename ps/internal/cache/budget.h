// Divides the memory budget of one tier of the row cache among the tier's slabs. A slab (see
// slab.h) holds the cached rows of one size.

#ifndef LARDER_PS_INTERNAL_CACHE_BUDGET_H_
#define LARDER_PS_INTERNAL_CACHE_BUDGET_H_

#include <cstddef>
#include <cstdint>
#include <list>

#include "absl/functional/function_ref.h"
#include "ps/internal/cache/slab.h"
#include "ps/internal/tier_memory.h"

namespace larder::ps {

// A slab, with the statistics from which the budget decides the slab's size.
struct SlabAccount {
  explicit SlabAccount(size_t record_size) : slab(record_size) {}

  Slab slab;
  int tables = 0;
  int64_t misses = 0;     // Since the last rebalancing.
  double ghost_hits = 0;  // Misses found in the ghost queue, with exponential decay.
};

// Slabs grow on demand until the budget is used up. From then on, chunks move from the slab that
// would gain the fewest hits from another byte to the slab that would gain the most, as estimated
// from their ghost queues. Within a slab, the eviction policy divides the slots among the tables.
// Thread-compatible.
class Budget {
 public:
  using Evict = absl::FunctionRef<void(Slab& slab, uint32_t slot)>;

  explicit Budget(TierMemory memory) : memory_(memory) {}

  int64_t used() const;
  void set_limit(int64_t bytes);

  // Adds a table to the slab for its record size, or removes the table. A slab is destroyed when
  // its last table leaves, and all its slots must be free by then.
  SlabAccount& Join(size_t record_size);
  void Leave(SlabAccount& account);

  // Adds a chunk to the slab if the budget and the memory allow it.
  bool Grow(SlabAccount& account);

  // Call before each batch. Rebalances the slabs and releases surplus chunks, as far as `evict`
  // frees their slots.
  void Maintain(Evict evict);

 private:
  void Rebalance();
  bool ShrinkOnce(Evict evict);

  TierMemory memory_;
  int64_t limit_ = 0;
  std::list<SlabAccount> accounts_;
  bool exhausted_ = false;           // A slab could not grow since the last rebalancing.
  bool out_of_memory_ = false;       // An allocation failed in this batch.
  SlabAccount* favoured_ = nullptr;  // If set, the only slab that may grow.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_BUDGET_H_
