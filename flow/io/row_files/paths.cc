#include "flow/io/row_files/paths.h"

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "flow/io/tables/parts.h"

namespace larder {

absl::StatusOr<std::vector<std::string>> ExpandPaths(std::string_view list) {
  std::vector<std::string> paths;
  for (const std::string_view item : absl::StrSplit(list, ',')) {
    if (item.empty()) return absl::InvalidArgumentError("a file's name is empty");
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> matches,
                            ExpandWildcard(std::string(item)));
    paths.insert(paths.end(), matches.begin(), matches.end());
  }
  return paths;
}

}  // namespace larder
