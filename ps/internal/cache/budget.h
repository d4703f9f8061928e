// Shares one tier's memory among its shelves.

#ifndef LARDER_PS_INTERNAL_CACHE_BUDGET_H_
#define LARDER_PS_INTERNAL_CACHE_BUDGET_H_

#include <cstddef>
#include <cstdint>
#include <list>

#include "absl/functional/function_ref.h"
#include "ps/internal/cache/shelf.h"
#include "ps/internal/memory.h"

namespace larder::ps {

// A shelf with what the budget knows of it.
struct Account {
  explicit Account(size_t record_size) : shelf(record_size) {}

  Shelf shelf;
  int tables = 0;
  int64_t misses = 0;  // Since the last rebalancing.
  double recalls = 0;  // Misses that its history remembered; older ones count less.
};

// Shelves grow on demand until the memory is used up. From then on, chunks move from the shelf that
// would gain least from a byte to the one that would gain most, as their histories tell. Within a
// shelf, the eviction policy shares the slots among the tables. Thread-compatible.
class Budget {
 public:
  using Evict = absl::FunctionRef<void(Shelf& shelf, uint32_t slot)>;

  explicit Budget(Memory memory) : memory_(memory) {}

  int64_t used() const;
  void set_limit(int64_t bytes);

  // For a table. An account lasts until its last table has left, by when its slots must be free.
  Account& Join(size_t record_size);
  void Leave(Account& account);

  // Adds a chunk to the shelf if the budget and the memory allow it.
  bool Grow(Account& account);

  // Call before each batch. Frees the chunks that are due, as far as `evict` frees their slots.
  void Maintain(Evict evict);

 private:
  void Rebalance();
  bool ShrinkOnce(Evict evict);

  Memory memory_;
  int64_t limit_ = 0;
  std::list<Account> accounts_;
  bool exhausted_ = false;       // A shelf could not grow since the last rebalancing.
  bool out_of_memory_ = false;   // An allocation failed in this batch.
  Account* favoured_ = nullptr;  // If set, the only one that may grow.
};

}  // namespace larder::ps

#endif  // LARDER_PS_INTERNAL_CACHE_BUDGET_H_
