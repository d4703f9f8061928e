#include "flow/io/row_files/paths.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"

namespace larder {
namespace {

absl::Status AddMatches(const std::string& pattern, std::vector<std::string>& paths) {
  glob_t matches{};
  const absl::Cleanup free = [&] { globfree(&matches); };
  if (const int error = glob(pattern.c_str(), GLOB_ERR | GLOB_NOSORT, nullptr, &matches)) {
    return absl::NotFoundError(absl::StrCat(
        pattern, error == GLOB_NOMATCH ? ": no file matches" : ": cannot list the folder"));
  }
  char** const end = matches.gl_pathv + matches.gl_pathc;
  std::sort(matches.gl_pathv, end,
            [](const char* a, const char* b) { return strverscmp(a, b) < 0; });
  paths.insert(paths.end(), matches.gl_pathv, end);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandPaths(std::string_view list) {
  std::vector<std::string> paths;
  const std::vector<std::string> items = absl::StrSplit(list, ',');
  for (const std::string& item : items) {
    if (item.empty()) return absl::InvalidArgumentError("a file's name is empty");
    if (item.find_first_of("*?[") == item.npos || access(item.c_str(), F_OK) == 0) {
      paths.push_back(item);
    } else {
      LARDER_RETURN_IF_ERROR(AddMatches(item, paths));
    }
  }
  return paths;
}

}  // namespace larder
