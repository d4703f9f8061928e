#include "flow/links.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace larder {
namespace {

namespace fs = std::filesystem;

// Linux has the same limit, which also ends a loop of links.
constexpr int kMaxLinks = 40;

// A path without links keeps its spelling, since messages show it.
fs::path WithoutLinks(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path real = fs::canonical(absolute, error);
  return error || real / "" == absolute.lexically_normal() / "" ? path : real;
}

}  // namespace

std::vector<std::string> PathsBeside(const std::string& path, const std::string& name) {
  std::vector<std::string> paths;
  fs::path file = path;
  std::error_code is_no_link;
  for (int links = 0; links <= kMaxLinks && !is_no_link; ++links) {
    const fs::path folder = WithoutLinks(file.parent_path());
    paths.push_back(folder / name);
    file = folder / fs::read_symlink(folder / file.filename(), is_no_link);
  }
  return paths;
}

std::vector<std::string> FilesBeside(const std::string& path, const std::string& name) {
  std::vector<std::string> files;
  for (std::string& candidate : PathsBeside(path, name)) {
    std::error_code ignored;
    const auto is_same_file = [&](const std::string& earlier) {
      return earlier == candidate || fs::equivalent(earlier, candidate, ignored);
    };
    if (fs::symlink_status(candidate, ignored).type() != fs::file_type::not_found &&
        std::ranges::none_of(files, is_same_file)) {
      files.push_back(std::move(candidate));
    }
  }
  return files;
}

absl::StatusOr<std::string> OnlyFileBeside(const std::string& path, const std::string& name) {
  const std::vector<std::string> files = FilesBeside(path, name);
  if (files.empty()) return PathsBeside(path, name).front();
  if (files.size() == 1) return files.front();
  return absl::FailedPreconditionError(
      absl::StrCat("'", name, "' could be ", absl::StrJoin(files, " or "),
                   ", beside a link and beside its target; remove one, or replace the link with a "
                   "copy"));
}

absl::Status CheckLinksStillLeadTo(const File& file) {
  if (file.IsCurrent() || WithoutLinks(file.path()) == file.path()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat(file.path(), ": began to lead to another file during the load; load it again"));
}

}  // namespace larder
