// Expands a list of file names and wildcards, such as the value of --rows, into the paths of a
// table's shards. The function keeps no state, and its result owns the paths.

#ifndef LARDER_FLOW_IO_ROW_FILES_PATHS_H_
#define LARDER_FLOW_IO_ROW_FILES_PATHS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace larder {

// Splits `list` at commas. An item that has shell wildcards and is not itself a file's name is
// replaced by its matches, in numeric order: part-9 comes before part-10. InvalidArgument for an
// empty item, and NotFound for wildcards that match nothing. As thread-safe as glob(3).
absl::StatusOr<std::vector<std::string>> ExpandPaths(std::string_view list);

}  // namespace larder

#endif  // LARDER_FLOW_IO_ROW_FILES_PATHS_H_
