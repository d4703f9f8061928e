// Parses the flags that name tables and their files for `store import` and `store update`. Each
// --table starts a group, to which the following --rows, --keys, --delete and --width belong.

#ifndef LARDER_TOOLS_CTL_TABLE_FLAGS_H_
#define LARDER_TOOLS_CTL_TABLE_FLAGS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/store_jobs/publish.h"

namespace larder {

// Returns the groups, with wildcards expanded. If there is only one --table, the flags may come in
// any order.
absl::StatusOr<std::vector<RowChangesSpec>> TableGroupsFromFlags();

bool HasTableFlags();

bool AllowNonFiniteFromFlags();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_TABLE_FLAGS_H_
