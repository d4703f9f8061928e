// Fills a read-only table's caches with the rows that an earlier cache held. See RowCache::Warm.

#ifndef LARDER_PS_WARM_UP_H_
#define LARDER_PS_WARM_UP_H_

#include <cstddef>
#include <vector>

#include "ps/internal/cache/tier_table.h"
#include "ps/internal/tables/table_state.h"
#include "ps/table.h"

namespace larder::ps {

// Lasts from its construction to its destruction, and may outlive the table. Not thread-safe.
class WarmUp {
 public:
  WarmUp(TableState& table, const HotRows& rows);
  ~WarmUp();

  void Run();

 private:
  // `tier` is a position in TableState::tiers(). Returns false to end the warm-up.
  bool WarmTier(size_t tier);

  const TableState::Ref table_;
  std::vector<UsedId> ids_;
};

}  // namespace larder::ps

#endif  // LARDER_PS_WARM_UP_H_
