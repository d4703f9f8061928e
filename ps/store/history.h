// Questions about how the generations of a namespace relate to each other.
//
// The functions are thread-safe. Those that take a store fail as Store::List does, and take no
// lock, so an answer may be out of date once another writer has been at work.

#ifndef LARDER_PS_STORE_HISTORY_H_
#define LARDER_PS_STORE_HISTORY_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ps/store/generation.h"
#include "ps/store/store.h"

namespace larder::ps {

// The pinned generation, or else the newest that is not known to be unfinished. It may be damaged.
// NotFound if there is none.
absl::StatusOr<Generation> PinnedOrNewest(const Store& store, std::string_view store_namespace);

// The later generations that descend from this one, and so keep its rows when it is dropped, oldest
// first. Where the generations in between were erased, those of the same weights that may descend
// from it are included.
absl::StatusOr<std::vector<Generation>> DescendantsOf(const Store& store,
                                                      const Generation& generation);

// Whether a pin has rolled it back, now or earlier.
absl::StatusOr<bool> IsRolledBack(const Store& store, const Generation& generation);

// The generations that were dropped, but whose rows are kept for later ones and can still be
// opened, oldest first.
absl::StatusOr<std::vector<Generation>> DroppedButKept(const Store& store,
                                                       std::string_view store_namespace);

// The generations that may be dropped so as to keep the newest `keep` for each owner and set of
// tables, oldest first. One that was rolled back does not count among those. The pinned generation
// and the later ones that it holds readers back from are all kept, and those later ones do not
// count either. InvalidArgument unless `keep` is positive.
absl::StatusOr<std::vector<Generation>> SupersededGenerations(const Store& store,
                                                              std::string_view store_namespace,
                                                              int64_t keep);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_HISTORY_H_
