#include "flow/serve/repository/version_policy.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "flow/serve/repository/triton_config.pb.h"
#include "flow/text_format.h"

namespace larder::serve {
namespace {

absl::StatusOr<triton::VersionPolicy> ReadPolicy(const std::string& path) {
  triton::ModelConfig config;
  // A dangling link is an error, and must not be mistaken for a model with no policy.
  std::error_code error;
  if (std::filesystem::symlink_status(path, error).type() == std::filesystem::file_type::not_found)
    return config.version_policy();
  const absl::StatusOr<std::string> text = ReadTextFormatFile(path);
  if (!text.ok()) return absl::InvalidArgumentError(text.status().message());
  LARDER_RETURN_IF_ERROR(
      Annotate(ParseForeignTextFormat(*text, *triton::Unread::descriptor(), config), path));
  return config.version_policy();
}

}  // namespace

absl::StatusOr<PolicyVersions> ApplyVersionPolicy(const std::string& path,
                                                  const VersionSet& on_disk) {
  LARDER_ASSIGN_OR_RETURN(const triton::VersionPolicy policy, ReadPolicy(path));
  VersionSet allowed = on_disk;
  if (policy.has_latest()) {
    const uint32_t kept = std::max<uint32_t>(policy.latest().num_versions(), 1);  // 0 is unset.
    while (allowed.size() > kept) allowed.erase(allowed.begin());
  } else if (policy.has_specific()) {
    std::erase_if(allowed, [&](const std::string& version) {
      return std::ranges::none_of(policy.specific().versions(),
                                  [&](int64_t listed) { return absl::StrCat(listed) == version; });
    });
  }
  return PolicyVersions{allowed, policy.has_latest() ? on_disk : allowed};
}

}  // namespace larder::serve
