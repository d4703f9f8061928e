#include "flow/io/tables/parts.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "absl/strings/str_split.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/path.h"
#include "base/status.h"

namespace larder {
namespace {

void SortByName(std::vector<std::string>& paths) {
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
}

// Whether a wildcard has matched a folder such as Spark's _temporary, which holds unfinished parts.
bool LiesInHiddenFolder(std::string_view path, std::string_view pattern) {
  const std::vector<std::string_view> names = absl::StrSplit(path, '/', absl::SkipEmpty());
  const std::vector<std::string_view> asked = absl::StrSplit(pattern, '/', absl::SkipEmpty());
  for (size_t i = 0; i + 1 < std::min(names.size(), asked.size()); ++i) {
    if (names[i].starts_with('_') && !asked[i].starts_with('_')) return true;
  }
  return false;
}

class PartLister {
 public:
  absl::Status AddPath(const std::string& path) {
    const size_t before = parts_.size();
    LARDER_ASSIGN_OR_RETURN(const std::vector<std::string> matches, ExpandWildcard(path));
    LARDER_RETURN_IF_ERROR(matches[0] == path ? Add(path, /*is_named=*/true) : AddFound(matches));
    if (parts_.size() > before) return absl::OkStatus();
    return absl::NotFoundError(
        path + (IsFolder(path) ? ": holds no file with data" : ": matches no file with data"));
  }

  std::vector<std::string> parts() && { return std::move(parts_); }

 private:
  absl::Status AddFound(const std::vector<std::string>& paths) {
    for (const std::string& path : paths) {
      const std::string name = FileNameOf(path);
      if (name.starts_with('_') || name.starts_with('.')) continue;
      LARDER_RETURN_IF_ERROR(Add(path, /*is_named=*/false));
    }
    return absl::OkStatus();
  }

  absl::Status Add(const std::string& path, bool is_named) {
    struct stat info{};
    if (path != "-" && stat(path.c_str(), &info) != 0) return FileErrorFromErrno(path, "open");
    if (!is_named && S_ISREG(info.st_mode) && info.st_size == 0) return absl::OkStatus();
    // This also ends a loop of symbolic links.
    if (!seen_.emplace(info.st_dev, info.st_ino).second)
      return absl::InvalidArgumentError(path + ": is among the inputs twice");
    if (!S_ISDIR(info.st_mode)) {
      parts_.push_back(path);
      return absl::OkStatus();
    }
    LARDER_ASSIGN_OR_RETURN(std::vector<std::string> entries, ListFolder(path));
    for (std::string& entry : entries) entry.insert(0, path.ends_with('/') ? path : path + "/");
    SortByName(entries);
    return AddFound(entries);
  }

  std::vector<std::string> parts_;
  std::set<std::pair<dev_t, ino_t>> seen_;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> ExpandWildcard(const std::string& pattern) {
  if (pattern.find_first_of("*?[") == std::string::npos || Exists(pattern))
    return std::vector{pattern};
  glob_t found = {};
  const int error = glob(pattern.c_str(), GLOB_ERR | GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  if (error != 0 && error != GLOB_NOMATCH)
    return absl::NotFoundError(pattern + ": cannot list the folder");
  std::erase_if(paths, [&](const std::string& path) { return LiesInHiddenFolder(path, pattern); });
  if (paths.empty()) return absl::NotFoundError(pattern + ": no file matches");
  SortByName(paths);
  return paths;
}

absl::StatusOr<std::vector<std::string>> ListParts(absl::Span<const std::string> paths) {
  PartLister lister;
  for (const std::string& path : paths) LARDER_RETURN_IF_ERROR(lister.AddPath(path));
  return std::move(lister).parts();
}

}  // namespace larder
