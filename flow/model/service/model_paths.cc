#include "flow/model/service/model_paths.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace larder {

bool IsPipelineFile(std::string_view path) {
  return std::ranges::any_of(kPipelineExtensions, [&](std::string_view extension) {
    return absl::EndsWithIgnoreCase(path, extension);
  });
}

bool IsVersion(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, absl::ascii_isdigit) &&
         (name == "0" || name[0] != '0');
}

std::string VersionOfModelFile(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::absolute(path, ignored).lexically_normal();
  const std::string folder = file.parent_path().filename();
  const bool is_served =
      file.filename() == kOnnxFileName || (file.stem() == kPipelineStem && IsPipelineFile(path));
  return is_served && IsVersion(folder) ? folder : "1";
}

}  // namespace larder
