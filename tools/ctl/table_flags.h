// Parses the flags that name tables and their files for `store import` and `store update`. Each
// --table starts a group, to which the following --rows, --keys, --delete, --width and --fused
// belong.

#ifndef LARDER_TOOLS_CTL_TABLE_FLAGS_H_
#define LARDER_TOOLS_CTL_TABLE_FLAGS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flow/model/store_jobs/publish.h"

namespace larder {

// Returns the groups, with wildcards expanded. If there is only one --table, the flags may come in
// any order.
absl::StatusOr<std::vector<RowChangesSpec>> TableGroupsFromFlags();

bool HasTableFlags();

// The value of --rows if it is the only use of any of those flags, and otherwise empty.
std::string SoleRowsFlag();

bool AllowNonFiniteFromFlags();

// The format that --quantize names, if any.
absl::StatusOr<std::optional<RowFormat>> RowFormatFromFlags();

}  // namespace larder

#endif  // LARDER_TOOLS_CTL_TABLE_FLAGS_H_
