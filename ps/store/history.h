// Functions that tell how the generations of a namespace relate to each other: which generation is
// current, and which are descendants, rolled back or superseded.
//
// The functions are thread-safe, and return copies that the caller owns. They fail as Store::List
// does. They take no lock, so a concurrent writer can make an answer out of date.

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

// The later generations that descend from `generation`, oldest first. They keep its rows when it is
// dropped. Where the generations in between were erased, the result includes the generations of the
// same weights that may descend from `generation`.
absl::StatusOr<std::vector<Generation>> DescendantsOf(const Store& store,
                                                      const Generation& generation);

// Whether a pin, current or past, has rolled the generation back.
absl::StatusOr<bool> IsRolledBack(const Store& store, const Generation& generation);

// The dropped generations whose rows are kept for later generations and can still be opened, oldest
// first.
absl::StatusOr<std::vector<Generation>> DroppedButKept(const Store& store,
                                                       std::string_view store_namespace);

// The generations that may be dropped so as to keep the newest `keep` for each owner and set of
// tables, oldest first. A rolled-back generation does not count towards `keep`. The pinned
// generation is always kept. So are the later generations that the pin hides from readers, which do
// not count towards `keep` either. InvalidArgument unless `keep` is positive.
absl::StatusOr<std::vector<Generation>> SupersededGenerations(const Store& store,
                                                              std::string_view store_namespace,
                                                              int64_t keep);

}  // namespace larder::ps

#endif  // LARDER_PS_STORE_HISTORY_H_
