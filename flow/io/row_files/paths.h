// Naming the shards of a table.

#ifndef LARDER_FLOW_IO_ROW_FILES_PATHS_H_
#define LARDER_FLOW_IO_ROW_FILES_PATHS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace larder {

// Splits at commas. An item that names no file and has a shell's wildcards stands for its matches,
// with numbers in order: part-9 before part-10. Fails for an empty item, or if nothing matches.
absl::StatusOr<std::vector<std::string>> ExpandPaths(std::string_view list);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_PATHS_H_
